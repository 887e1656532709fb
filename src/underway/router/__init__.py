"""The router: HAProxy in front of the active engines."""

from underway.router.interface import Routers
from underway.router.module import start_routers

__all__ = ["Routers", "start_routers"]

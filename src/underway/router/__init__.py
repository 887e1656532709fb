"""The router: HAProxy in front of the active engines."""

from underway.router.impl.table import requires_tls
from underway.router.interface import Routers
from underway.router.module import start_routers

__all__ = ["Routers", "requires_tls", "start_routers"]

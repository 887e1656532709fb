"""The router runs HAProxy in front of the active engines."""

from underway.router.impl.table import requires_tls, saved_actives
from underway.router.module import ROUTER_CACHES, start_routers
from underway.router.routers import Routers

__all__ = ["ROUTER_CACHES", "Routers", "requires_tls", "saved_actives", "start_routers"]

"""The HAProxy that clients connect to, run and steered by the router's own process."""

from underway.router.impl.haproxy.limits import Limits
from underway.router.impl.haproxy.proxy import HAProxy

__all__ = ["HAProxy", "Limits"]

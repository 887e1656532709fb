"""This package runs and steers the HAProxy that clients connect to, from the router's own process."""

from underway.router.impl.haproxy.limits import Limits
from underway.router.impl.haproxy.proxy import HAProxy

__all__ = ["HAProxy", "Limits"]

"""This package runs and steers the HAProxy that clients connect to, from the router's own process."""

from underway.router.impl.haproxy.proxy import HAProxy, Limits

__all__ = ["HAProxy", "Limits"]

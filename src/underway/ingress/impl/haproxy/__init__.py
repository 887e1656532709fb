"""This package runs and steers the HAProxy of an ingress pod, from that pod's own process."""

from underway.ingress.impl.haproxy.limits import Limits
from underway.ingress.impl.haproxy.proxy import HAProxy

__all__ = ["HAProxy", "Limits"]

"""This package runs and steers the HAProxy of an ingress pod, from that pod's own process."""

from underway.ingress.impl.haproxy.proxy import HAProxy
from underway.ingress.impl.haproxy.worker import Limits

__all__ = ["HAProxy", "Limits"]

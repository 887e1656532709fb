"""The HAProxy of an ingress pod, run and steered by that pod's own process."""

from underway.ingress.impl.haproxy.limits import Limits
from underway.ingress.impl.haproxy.proxy import HAProxy

__all__ = ["HAProxy", "Limits"]

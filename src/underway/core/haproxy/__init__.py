"""The router, the gateway and the ingress all run HAProxy through this package."""

from underway.core.haproxy.draining import DrainingPool
from underway.core.haproxy.process import Process
from underway.core.haproxy.runtime_api import Connect, Control, with_payload

__all__ = ["Connect", "Control", "DrainingPool", "Process", "with_payload"]

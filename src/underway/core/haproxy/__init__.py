"""The router, the gateway and the ingress all run HAProxy through this package."""

from underway.core.haproxy.runtime_api import Connect, Control, Streams, with_payload

__all__ = ["Connect", "Control", "Streams", "with_payload"]

"""The gateway carries the TLS tunnels between clusters, in an HAProxy of its own."""

from underway.router.impl.gateway.gateway import HAProxyGateway

__all__ = ["HAProxyGateway"]

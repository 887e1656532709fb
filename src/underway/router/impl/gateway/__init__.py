"""The TLS tunnels between clusters, in an HAProxy of their own."""

from underway.router.impl.gateway.gateway import HAProxyGateway

__all__ = ["HAProxyGateway"]

"""This module finds the address at which other clusters reach this one."""

from underway.api import GROUP
from underway.core import join_address
from underway.core.kube import Service

LINK, TUNNEL = "link", "tunnel"
_HOST_ANNOTATION = f"{GROUP}/host"


def exposed_address(gateway: Service | None, port_name: str) -> str | None:
    """Return the gateway's address for that port, or None until the Service has one."""
    if gateway is None:
        return None
    balancers = (each.ip or each.hostname for each in gateway.status.load_balancer.ingress)
    host = gateway.metadata.annotations.get(_HOST_ANNOTATION) or next(balancers, None)
    port = next((each for each in gateway.spec.ports if each.name == port_name), None)
    if not host or port is None:
        return None
    return join_address(host, port.node_port if gateway.spec.type == "NodePort" else port.port)

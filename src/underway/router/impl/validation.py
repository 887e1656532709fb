"""This module checks what may be written into HAProxy's configuration and its commands."""

import re
from ipaddress import IPv4Address, IPv6Address

from underway.api import names
from underway.core import Refused
from underway.router.route import Route

LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_ADDRESS = re.compile(r"(?:(?P<v4>[0-9.]+)|\[(?P<v6>[0-9a-fA-F:.]+)\]):(?P<port>[0-9]{1,5})")
_PORTS = range(1, 65536)


def servers(service: str) -> int:
    """Return how many engines the Service can lead to."""
    return names.MAX_READERS if service.endswith(names.READ_SUFFIX) else 1


def check_route(route: Route) -> None:
    if not LABEL.fullmatch(route.subdomain):
        raise Refused(f"{route.subdomain!r} is not a sub-domain's name")
    if route.port not in _PORTS:
        raise Refused(f"{route.subdomain}: {route.port!r} is not a port")
    if route.pool_port and (route.pool_port not in _PORTS or route.pool_size < 1):
        raise Refused(f"{route.subdomain}: its pool needs a port and a size")
    if len(route.others) >= servers(route.subdomain):
        raise Refused(f"{route.subdomain}: it leads to too many engines")
    if route.tls_addresses and not route.offer:
        raise Refused(f"{route.subdomain}: it does not say how its engines take TLS")
    plain = () if route.address is None else (route.address, *route.others)
    for address in (*plain, *filter(None, [route.successor]), *dict(route.tls_addresses).values()):
        try:
            split_address(address)
        except ValueError as error:
            raise Refused(f"{route.subdomain}: {address!r} is not an address: {error}") from None


def split_address(address: str) -> tuple[str, int]:
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts["port"]) not in _PORTS:
        raise ValueError("expected IP:port or [IPv6]:port")
    ip = IPv4Address(parts["v4"]) if parts["v4"] else IPv6Address(parts["v6"])
    # HAProxy takes this to mean the address that the client dialled, which is its own.
    if ip.is_unspecified:
        raise ValueError("it names no host")
    return str(ip), int(parts["port"])

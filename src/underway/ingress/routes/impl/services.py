"""This module tracks the endpoints of the services that served routes name.

Tenants can write EndpointSlices, so only the addresses that the router may dial are taken from them.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from itertools import islice

from underway.core.kube import EndpointSlice, full_name
from underway.ingress.routes.impl.index import Index
from underway.ingress.routes.impl.names import is_label, is_object_name
from underway.ingress.routes.model import Endpoint

MAX_ENDPOINTS = 10_000

_DENIED = [
    ip_network(each)
    for each in (
        *("0.0.0.0/8", "127.0.0.0/8", "::/96"),  # These lead to the router's own pod.
        *("169.254.0.0/16", "fe80::/10"),  # Most clouds have their metadata service at a link-local address.
        *("168.63.129.16", "100.100.100.200", "fd00:ec2::254", "fd20:ce::254"),  # The rest have it here.
        *("224.0.0.0/4", "255.255.255.255", "ff00::/8"),
    )
]
_NAT64 = ip_network("64:ff9b::/96")
_APP_PROTOCOL = re.compile(r"[-\w./]{1,317}", re.ASCII)


class Services:
    """The slices of services that no served route names are kept, but not looked into."""

    def __init__(self) -> None:
        self.endpoints: dict[str, tuple[Endpoint, ...]] = {}
        self._slices: dict[str, EndpointSlice] = {}
        self._slice_names: Index[str] = Index()
        self._routes: Index[str] = Index()
        self._stale: set[str] = set()

    def put_slice(self, name: str, new: EndpointSlice | None) -> None:
        if old := self._slices.pop(name, None):
            self._slice_names.remove(_service(old), name)
        if new and is_label(new.service):
            self._slices[name] = new
            self._slice_names.add(_service(new), name)
        self._stale.update(key for each in (old, new) if each and (key := _service(each)) in self.endpoints)

    def repoint(self, route: str, old: Iterable[str], new: Iterable[str]) -> None:
        for key in old:
            self._routes.remove(key, route)
        for key in new:
            self._routes.add(key, route)
        self._stale.update(key for key in (*old, *new) if (key in self._routes) != (key in self.endpoints))

    def routes_of(self, key: str) -> Collection[str]:
        return self._routes[key]

    def refresh(self) -> dict[str, tuple[Endpoint, ...] | None]:
        """Bring `endpoints` up to date, and return the earlier value of each entry that has changed."""
        earlier = {}
        stale, self._stale = self._stale, set()
        for key in sorted(stale):
            before = self.endpoints.pop(key, None)
            if key in self._routes:
                self.endpoints[key] = _endpoints_of(self._slices[name] for name in self._slice_names[key])
            if self.endpoints.get(key) != before:
                earlier[key] = before
        return earlier


def _service(source: EndpointSlice) -> str:
    return full_name(source.metadata.namespace, source.service)


def _endpoints_of(slices: Iterable[EndpointSlice]) -> tuple[Endpoint, ...]:
    """Return an endpoint for each ready address and port, sorted by ID.

    An endpoint that is in two slices for a moment counts once.
    """
    ordered = sorted(slices, key=lambda each: each.name)
    found = (endpoint for each in ordered for endpoint in _endpoints(each))
    by_id = {each.id: each for each in islice(found, MAX_ENDPOINTS)}
    return tuple(by_id[key] for key in sorted(by_id))


def _endpoints(source: EndpointSlice) -> Iterator[Endpoint]:
    ports = [
        (each.port, each.name or "", _app_protocol(each.app_protocol or ""))
        for each in source.ports or ()
        if each.port and 0 < each.port < 2**16 and each.protocol != "UDP"
        if not each.name or is_label(each.name)
    ]
    for member in source.endpoints or ():
        if member.conditions.ready is False:
            continue
        target = member.target_ref
        pod = target.name if target and target.kind == "Pod" and is_object_name(target.name) else ""
        prefix = f"pod:{pod}:{source.service}" if pod else f"ept:{source.service}"
        for address in filter(None, map(_dialable, member.addresses)):
            ip = f"[{address}]" if ":" in address else address
            for port, name, protocol in ports:
                yield Endpoint(f"{prefix}:{name}:{ip}:{port}", ip, port, pod or address, name, protocol)


def _app_protocol(text: str) -> str:
    return text if _APP_PROTOCOL.fullmatch(text) else ""


def _dialable(text: str) -> str | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    inner = None
    if isinstance(address, IPv6Address):
        if address.scope_id:
            return None
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        address = address.ipv4_mapped or address
    if any(each in network for each in (address, inner) if each is not None for network in _DENIED):
        return None
    return str(address)

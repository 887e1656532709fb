"""This module is the cluster's DNS. It has address records for Services, and for headless Services' pods."""

import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from dns import flags, message, rcode, rdatatype, rrset
from dns.exception import DNSException

from underway.lab.impl.api import Mirror, Object
from underway.lab.impl.layout import DNS_DOMAIN

_LONGEST_DATAGRAM = 512
_MOST_ADDRESSES = 15
"""This many fit into a datagram beside the longest name."""


def records(services: Iterable[Object], slices: Iterable[Object]) -> dict[str, list[str]]:
    """Return the addresses of every name in the cluster."""
    found: dict[str, list[str]] = {}
    headless = set()
    for service in services:
        name = _domain(service["metadata"]["name"], service)
        address = service["spec"].get("clusterIP")
        if address == "None":
            headless.add(name)
        elif address:
            found[name] = [address]
    for slice_ in slices:
        name = _domain(slice_["metadata"].get("labels", {}).get("kubernetes.io/service-name"), slice_)
        if name not in headless or slice_["addressType"] != "IPv4":
            continue
        for endpoint in slice_.get("endpoints") or ():
            if endpoint.get("conditions", {}).get("ready", True):
                address = endpoint["addresses"][0]
                found.setdefault(name, []).append(address)
                found[f"{endpoint.get('hostname', address.replace('.', '-'))}.{name}"] = [address]
    return found


def answer(query: bytes, names: Mapping[str, Sequence[str]]) -> bytes | None:
    """Return the reply to a query, or None if the datagram is not a query."""
    try:
        asked = message.from_wire(query)
        (question,) = asked.question
        reply = message.make_response(asked, recursion_available=True)
    except (DNSException, ValueError):
        return None
    reply.flags |= flags.AA
    addresses = names.get(question.name.to_text(omit_final_dot=True).lower())
    if addresses is None:
        reply.set_rcode(rcode.NXDOMAIN)
    elif question.rdtype == rdatatype.A:
        reply.answer.append(rrset.from_text(question.name, 0, "IN", "A", *addresses[:_MOST_ADDRESSES]))
    return reply.to_wire()


def serve(listener: socket.socket, services: Mirror, slices: Mirror) -> None:
    while True:
        query, client = listener.recvfrom(_LONGEST_DATAGRAM)
        if reply := answer(query, records(services.objects(), slices.objects())):
            with suppress(OSError):  # the client's node may be cut off
                listener.sendto(reply, client)


def _domain(service: str | None, owner: Object) -> str:
    return f"{service}.{owner['metadata']['namespace']}.svc.{DNS_DOMAIN}"

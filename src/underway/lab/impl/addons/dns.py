"""This module is the cluster's DNS. It has address records for Services, and for headless Services' pods."""

import socket
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from underway.lab.impl.addons.mirror import Mirror
from underway.lab.impl.api import Object
from underway.lab.impl.layout import DNS_DOMAIN

_HEADER = struct.Struct("!6H")
_TYPE_A = 1
_CLASS_INTERNET = 1
_NAME_OF_QUESTION = 0xC000 | _HEADER.size
_AUTHORITATIVE_ANSWER = 0x8580
_NO_SUCH_NAME = 3
_LONGEST_DATAGRAM = 512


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
    labels = []
    end = _HEADER.size
    try:
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode("ascii").lower())
            end += 1 + length
        kind, _ = struct.unpack_from("!HH", query, end + 1)
    except (IndexError, UnicodeDecodeError, struct.error):
        return None
    question = query[_HEADER.size : end + 5]
    addresses = names.get(".".join(labels))
    record = struct.pack("!HHHIH", _NAME_OF_QUESTION, _TYPE_A, _CLASS_INTERNET, 0, 4)
    room = max(0, _LONGEST_DATAGRAM - _HEADER.size - len(question)) // (len(record) + 4)
    answers = [record + socket.inet_aton(each) for each in addresses or () if kind == _TYPE_A][:room]
    flags = _AUTHORITATIVE_ANSWER | (_NO_SUCH_NAME if addresses is None else 0)
    return (
        _HEADER.pack(int.from_bytes(query[:2]), flags, 1, len(answers), 0, 0) + question + b"".join(answers)
    )


def serve(listener: socket.socket, services: Mirror, slices: Mirror) -> None:
    while True:
        query, client = listener.recvfrom(_LONGEST_DATAGRAM)
        if reply := answer(query, records(services.objects(), slices.objects())):
            with suppress(OSError):  # the client's node may be cut off
                listener.sendto(reply, client)


def _domain(service: str | None, owner: Object) -> str:
    return f"{service}.{owner['metadata']['namespace']}.svc.{DNS_DOMAIN}"

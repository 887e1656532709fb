"""This module picks out the part of `Tunnels` that is safe to write into HAProxy's commands."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from underway.api import names
from underway.core import tls_address
from underway.router.impl.validation import LABEL, split_address
from underway.router.tunnels import Tunnels

_ENROLMENT = re.compile(r"[a-z0-9]{1,63}")
# A last label that begins with a digit would let a malformed IP address pass for a name.
_NAMED_ADDRESS = re.compile(
    r"(?P<host>(?:[-a-zA-Z0-9]{1,63}\.){0,126}[a-zA-Z][-a-zA-Z0-9]{0,62}\.?):(?P<port>[0-9]{1,5})"
)


class Address(NamedTuple):
    host: str
    port: int


@dataclass
class Table:
    peers: dict[str, Address | None] = field(default_factory=dict)
    """This maps each peer's enrolment to its address."""
    exits: dict[int, str] = field(default_factory=dict)
    """This maps each exit's port to the name to ask the peer for."""
    entries: dict[str, Address] = field(default_factory=dict)
    """This maps each local engine to its address."""
    tls_entries: dict[str, Address] = field(default_factory=dict)
    """This maps each local engine that may have a certificate to the address where it would take TLS."""
    left_out: list[str] = field(default_factory=list)
    """Each message says what was wrong with a row that was left out."""


def checked_table(tunnels: Tunnels, exit_ports: range, admitted: Container[str]) -> Table:
    """Build the table, leaving out each bad row so that it cannot hold up a revocation.

    The peers in `admitted` keep their places.
    """
    table = Table()
    for cluster, peer in sorted(tunnels.peers.items(), key=lambda each: each[1].enrolment not in admitted):
        if not _ENROLMENT.fullmatch(peer.enrolment) or peer.enrolment in table.peers:
            table.left_out.append(f"peer {cluster!r}: {peer.enrolment!r} is not an enrolment of its own")
        elif len(table.peers) == names.MAX_CLUSTERS:
            table.left_out.append(f"peer {cluster!r}: there are {names.MAX_CLUSTERS} already")
        else:
            try:
                table.peers[peer.enrolment] = None if peer.address is None else _peer_address(peer.address)
            except ValueError as error:
                table.peers[peer.enrolment] = None
                table.left_out.append(f"the address {peer.address!r} of peer {cluster!r}: {error}")
    for engine, tunnel_exit in tunnels.exits.items():
        if not LABEL.fullmatch(engine):
            table.left_out.append(f"exit {engine!r}: that is not an engine's name")
        elif tunnel_exit.port not in exit_ports or tunnel_exit.port in table.exits:
            table.left_out.append(f"exit {engine!r}: {tunnel_exit.port!r} is not a free exit port")
        elif (owner := tunnels.peers.get(tunnel_exit.cluster)) and owner.enrolment in table.peers:
            table.exits[tunnel_exit.port] = f"{engine}.{owner.enrolment}.underway"
    for engine, address in tunnels.entries.items():
        if not LABEL.fullmatch(engine):
            table.left_out.append(f"entry {engine!r}: that is not an engine's name")
            continue
        try:
            table.entries[engine] = Address(*split_address(address))
            if engine in tunnels.tls_entries:
                table.tls_entries[engine] = Address(*split_address(tls_address(address)))
        except ValueError as error:
            table.left_out.append(f"entry {engine!r}: {address!r} is not an address: {error}")
    return table


def _peer_address(address: str) -> Address:
    named = _NAMED_ADDRESS.fullmatch(address)
    if named and 0 < int(named["port"]) < 65536:
        return Address(named["host"], int(named["port"]))
    return Address(*split_address(address))

"""This module defines what a router's gateway is told: the TLS tunnels between this cluster and others."""

from msgspec import Struct

from underway.clusters.link.messages import Peer

ENTRY_PORT = 8444
EXIT_HOST = "127.0.0.1"
EXIT_PORTS = range(20000, 25000)


class Exit(Struct, frozen=True):
    """Plain connections to `port` lead to an engine in another cluster."""

    cluster: str
    port: int


class Tunnels(Struct, frozen=True):
    version: int = 0
    """The version rises with every change."""
    peers: dict[str, Peer] = {}
    """This maps each cluster to its peer. Nobody else is let in. With no peers, no gateway runs."""
    exits: dict[str, Exit] = {}
    """This maps each remote engine to its exit."""
    entries: dict[str, str] = {}
    """This maps each of this cluster's engines to its `IP:port`."""
    tls_entries: frozenset[str] = frozenset()
    """The clients of these entries speak first, and one that begins TLS goes to the engine's port for it."""

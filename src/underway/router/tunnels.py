"""What a router's gateway is told: the TLS tunnels between this cluster and the others."""

from typing import Protocol

from msgspec import Struct

from underway.clusters.link import Peer

ENTRY_PORT = 8444
EXIT_PORTS = range(20000, 25000)


class Exit(Struct, frozen=True):
    """Plain connections to `port` lead to an engine in another cluster."""

    cluster: str
    port: int


class Tunnels(Struct, frozen=True):
    version: int = 0
    """Rises with every change."""
    peers: dict[str, Peer] = {}
    """By cluster. Nobody else is let in. With none, no gateway runs."""
    exits: dict[str, Exit] = {}
    """By engine."""
    entries: dict[str, str] = {}
    """This cluster's engines, each with its `IP:port`."""


class Gateway(Protocol):
    """The gateway of one router pod."""

    async def follow(self, tunnels: Tunnels) -> None:
        """Returns once they are in force. Only the sessions of a peer that has gone are closed."""

    async def run(self) -> None:
        """Keep it running and right. When cancelled, stop it."""

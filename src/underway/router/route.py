"""This module defines the routes that a router is given."""

from collections.abc import Mapping
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from underway.api import names
from underway.router.tunnels import EXIT_HOST

Tls = Literal["", "direct", "postgres"]


class Route(Struct, frozen=True):
    """A Route says where one sub-domain's clients go."""

    subdomain: str
    """This is the name of the route's Service: the sub-domain's own, or its read Service."""
    port: int
    """The routers listen on this port for the sub-domain."""
    identity: str
    """This identifies the data set. Revisions of different data sets cannot be compared."""
    revision: int
    """The record had this revision when the route was decided."""
    address: str | None
    """This is the active engine's address, as `IP:port` or `[IPv6]:port`. None holds new connections."""
    tls: Tls = ""
    """This says how clients must begin TLS, if at all: with their first byte, or PostgreSQL's SSLRequest."""
    others: tuple[str, ...] = ()
    """These further engines share the clients of a read Service."""
    draining: str | None = None
    """During a hold, the sessions to this engine stay open."""
    offer: Tls = ""
    """This says how clients may begin TLS, and how the engines take it. Custom engines have no such way."""
    tls_addresses: tuple[tuple[str, str], ...] = ()
    """This pairs the address of each engine that has a certificate with the address where it takes TLS."""
    barrier: bool = False
    """The relay carries the clients, in place of HAProxy."""
    key: str = ""
    """The relay or the pool logs in with this secret. The relay also seals the clients' passwords with it."""
    successor: str | None = None
    """During a hold, and just before a switchover's, this engine is expected to be the next active."""
    inherits: str = ""
    """The active has all that the engine with this history ever applied."""
    pool_port: int = 0
    """The routers listen on this port for the sub-domain's pool, if it has one."""
    pool_size: int = 0
    """Each router's pool may have this many connections to each database."""
    passage: str = ""
    """A new value says that a gateway is leaving, so that connections through one should be made anew."""

    def __repr__(self) -> str:
        return f"Route({self.subdomain}, {self.revision}, {self.addresses})"

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.address, *self.others) if self.address else ()

    @property
    def way(self) -> tuple[str | None, str]:
        """Return what a connection to the active must have been made with."""
        return self.address, self.passage_to(self.address or "")

    def passage_to(self, address: str) -> str:
        return self.passage if address.startswith(f"{EXIT_HOST}:") else ""

    @property
    def keeps(self) -> tuple[str, ...]:
        """Return the engines that open sessions may lead to."""
        return (self.draining,) if self.draining else self.addresses

    def outdates(self, other: "Route") -> bool:
        return self.identity == other.identity and self.revision > other.revision


R = TypeVar("R", bound=Route)


def with_key(route: R, keys: Mapping[str, str]) -> R:
    """Return the route with its sub-domain's key, which is stored apart from it."""
    key = keys.get(route.subdomain.removesuffix(names.READ_SUFFIX))
    return replace(route, key=key) if key else route

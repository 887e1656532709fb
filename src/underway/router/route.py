"""This module defines the routes that a router is given, and the proxy that follows them."""

from typing import Literal, Protocol

from msgspec import Struct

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

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.address, *self.others) if self.address else ()

    @property
    def keeps(self) -> tuple[str, ...]:
        """Return the engines that open sessions may lead to."""
        return (self.draining,) if self.draining else self.addresses

    def outdates(self, other: "Route") -> bool:
        return self.identity == other.identity and self.revision > other.revision


class Proxy(Protocol):
    """A Proxy is the HAProxy of one router pod."""

    @property
    def serving(self) -> bool:
        """Return whether HAProxy is up, with every known route."""

    async def set_route(self, route: Route) -> None:
        """Follow `route`, unless a known one outdates it, and close the sessions that go elsewhere."""

    async def set_routes(self, routes: list[Route]) -> None:
        """Follow each of `routes` as `set_route` would, and drop all others."""

    async def run(self) -> None:
        """Start HAProxy, and keep it running and in step with the routes. When cancelled, stop it."""

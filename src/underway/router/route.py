"""What a router is told."""

from typing import Literal, Protocol

from msgspec import Struct

Tls = Literal["", "direct", "postgres"]


class Route(Struct, frozen=True):
    """Where one sub-domain's clients go."""

    subdomain: str
    """Its Service's name: the sub-domain's own, or that of its read Service."""
    port: int
    """The port on which the routers listen for this sub-domain."""
    identity: str
    """The data set. Revisions of different data sets cannot be compared."""
    revision: int
    """The record's revision when this was decided."""
    address: str | None
    """The active engine, as `IP:port` or `[IPv6]:port`. None holds new connections."""
    tls: Tls = ""
    """How clients must begin TLS, if at all: with their first byte, or by PostgreSQL's SSLRequest."""
    others: tuple[str, ...] = ()
    """For a read Service, the further engines that share its clients."""
    draining: str | None = None
    """During a hold, the engine whose sessions stay open."""

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.address, *self.others) if self.address else ()

    @property
    def keeps(self) -> tuple[str, ...]:
        """The engines that open sessions may lead to."""
        return (self.draining,) if self.draining else self.addresses

    def outdates(self, other: "Route") -> bool:
        return self.identity == other.identity and self.revision > other.revision


class Proxy(Protocol):
    """The HAProxy of one router pod."""

    @property
    def serving(self) -> bool:
        """Whether HAProxy is up, with every known route."""

    async def set_route(self, route: Route) -> None:
        """Follow `route`, unless a known one outdates it, and close the sessions that go elsewhere."""

    async def set_routes(self, routes: list[Route]) -> None:
        """Follow each of `routes` as `set_route` would, and drop all others."""

    async def run(self) -> None:
        """Start HAProxy and keep it running and right. When cancelled, stop it."""

"""This module tracks what a worker of our own template holds, and plans commands to change it, without I/O.

A change has two steps. The first adds what is new, out of use, and harms nothing if it fails. The second
puts it to use, and only then takes the old out of use.
"""

import hashlib
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count

from msgspec import Struct

from underway.ingress.impl.haproxy import backends
from underway.ingress.impl.haproxy.backends import Server
from underway.ingress.impl.haproxy.commands import MAX_PEM_BYTES, Command, new_authority
from underway.ingress.impl.haproxy.tables import Placed, Tables
from underway.ingress.routes import AdmittedRoute, Endpoint, Endpoints, stand_in
from underway.ingress.templates import Setting, server_name

_UNAVAILABLE = "unavailable"


class _Member(Struct, frozen=True, gc=False):
    name: str
    """The name has the form `backend/server`."""
    server: Server
    weight: int


class _Placement(Struct, frozen=True):
    route: AdmittedRoute
    backend: str
    members: dict[str, _Member]
    endpoints: tuple[Sequence[Endpoint], ...] = ()
    """These are each service's endpoints. Nobody reports those of a service that the route has dropped."""


class Plan(Struct, frozen=True):
    key: str
    new: _Placement | None
    additions: Sequence[Command] = ()


class Ledger:
    def __init__(self, setting: Setting) -> None:
        self.waiting: set[str] = set()
        """Only a reload can bring these routes up to date."""
        self.borrowed_cookie = False
        """This is true if a route with a path names its cookie after a spare, unknown to other replicas."""
        self.authorities: set[str] = set()
        self._setting = setting
        self._placed: dict[str, _Placement] = {}
        self._tables = Tables(setting)
        self._spares: dict[Hashable, deque[str]] = {}
        self._spares_at_first: dict[Hashable, int] = {}
        self._serials = count(1)

    def note_rendered(self, route: AdmittedRoute, endpoints: Endpoints) -> None:
        if not route.host:
            shape = backends.shape(route, self._setting)
            self._spares.setdefault(shape, deque()).append(route.key)
            self._spares_at_first[shape] = len(self._spares[shape])
            return
        members = {
            endpoint: _Member(f"{route.key}/{server_name(endpoint)}", server, weight)
            for endpoint, (server, weight) in backends.servers(route, endpoints, self._setting).items()
        }
        self._placed[route.key] = _Placement(route, route.key, members, _endpoints_of(route, endpoints))
        self._tables.note_rendered(route)

    @property
    def spares(self) -> int:
        return sum(map(len, self._spares.values()))

    @property
    def short_of_spares(self) -> bool:
        return any(
            2 * len(self._spares[shape]) < at_first for shape, at_first in self._spares_at_first.items()
        )

    def plan(self, key: str, route: AdmittedRoute | None, endpoints: Endpoints, shut: bool) -> Plan:
        """Plan one route's change. With `shut`, a route that waits for a new allowlist loses its servers."""
        self.waiting.discard(key)
        if route is None:
            return Plan(key, None)
        old = self._placed.get(key)
        if old and old.backend == _UNAVAILABLE:
            old = None
        if backend := self._backend_for(route, old):
            return self._fill(route, backend, old, endpoints)
        self.waiting.add(key)
        if old is None:
            other = stand_in(route)
            return Plan(key, _Placement(other, _UNAVAILABLE, {}) if other else None)
        if shut and route.allowlist not in ("", old.route.allowlist):
            return Plan(key, _Placement(old.route, old.backend, {}, old.endpoints))
        # The new services may be meant only for those whom the new rules let in, so it stays as it was.
        known = zip(old.route.weights, old.endpoints, strict=True)
        return self._fill(old.route, old.backend, old, {key: endpoints.get(key, last) for key, last in known})

    def commit(self, plans: Iterable[Plan]) -> tuple[list[Command], list[str]]:
        """Return the second step's commands, and the servers that they take out of use.

        The plans' additions must have been made already.
        """
        commands: list[Command] = []
        retired: list[str] = []
        for plan in plans:
            old, new = self._placed.pop(plan.key, None), plan.new
            before = {each.name: each for each in old.members.values()} if old else {}
            if new:
                self._placed[plan.key] = new
                commands += _put_to_use(new, before)
            retired += sorted(before.keys() - {each.name for each in (new.members.values() if new else ())})
            self._tables.move(plan.key, _where(old), _where(new))
        commands += self._tables.commands()
        return commands + [Command(f"disable server {name}") for name in retired], retired

    def _backend_for(self, route: AdmittedRoute, old: _Placement | None) -> str | None:
        if not (old and _pems(old.route) == _pems(route)) and max(map(len, _pems(route))) > MAX_PEM_BYTES:
            return None
        shape = backends.shape(route, self._setting)
        if old and backends.shape(old.route, self._setting) == shape:
            return old.backend
        if not self._spares.get(shape):
            return None
        self.borrowed_cookie |= bool(route.path)
        return self._spares[shape].popleft()

    def _fill(self, route: AdmittedRoute, backend: str, old: _Placement | None, endpoints: Endpoints) -> Plan:
        present = old.members if old and old.backend == backend else {}
        members = {}
        additions: list[Command] = []
        for endpoint, (server, weight) in backends.servers(route, endpoints, self._setting).items():
            if endpoint in present and present[endpoint].server == server:
                name = present[endpoint].name
            else:
                # An earlier server for this endpoint may still be draining.
                name = f"{backend}/{server_name(endpoint)}.{next(self._serials)}"
                additions += self._add(name, server, weight)
            members[endpoint] = _Member(name, server, weight)
        return Plan(
            route.key, _Placement(route, backend, members, _endpoints_of(route, endpoints)), additions
        )

    def _add(self, name: str, server: Server, weight: int) -> Iterator[Command]:
        line = f"add server {name} {server.address} weight {weight}{server.options}"
        if server.authority:
            digest = hashlib.sha256(server.authority.encode()).hexdigest()
            file = f"{self._setting.working_dir}/conf/runtime-{digest}.pem"
            if file not in self.authorities:
                self.authorities.add(file)
                yield from new_authority(file, server.authority)
            line += f" ca-file {file}"
        yield Command(line, "New server registered")


def _put_to_use(placement: _Placement, before: dict[str, _Member]) -> Iterator[Command]:
    members = placement.members.values()
    if placement.route.termination != "passthrough" and any(each.name not in before for each in members):
        yield Command(f"enable dynamic-cookie backend {placement.backend}")
    # The heaviest servers go first, so that there is no moment when all weigh nothing.
    for each in sorted(members, key=lambda each: -each.weight):
        if each.name not in before:
            yield Command(f"enable server {each.name}")
            if each.server.checked:
                yield Command(f"enable health {each.name}")
        elif before[each.name].weight != each.weight:
            yield Command(f"set server {each.name} weight {each.weight}")


def _endpoints_of(route: AdmittedRoute, endpoints: Endpoints) -> tuple[Sequence[Endpoint], ...]:
    return tuple(endpoints.get(service, ()) for service in route.weights)


def _where(placement: _Placement | None) -> Placed | None:
    return (placement.route, placement.backend) if placement else None


def _pems(route: AdmittedRoute) -> tuple[str, str]:
    return route.private_key + route.certificate + route.ca_certificate, route.destination_ca

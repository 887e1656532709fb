"""This module holds the wanted routing, and what has changed in it since any revision that still matters."""

from collections.abc import Collection, Mapping
from itertools import takewhile

from underway.ingress.impl.haproxy.backends import unverifiable
from underway.ingress.impl.haproxy.builds import Fault
from underway.ingress.routes import NO_AUTHORITY, AdmittedRoute, Change, Endpoint, Index, Routing, stand_in
from underway.ingress.templates import Setting


class Wanted:
    def __init__(self, setting: Setting) -> None:
        self.revision = 0
        """The revision is zero until the first change, which is the whole routing."""
        self.endpoints: dict[str, tuple[Endpoint, ...]] = {}
        self._setting = setting
        self._routes: dict[str, AdmittedRoute] = {}
        self._users: Index[str] = Index()
        self._changed_at: dict[str, int] = {}
        """This maps each route to the revision of its last change, oldest first."""
        self._faults: dict[str, str] = {}
        self._doubted: dict[str, None] = {}
        """The faults of these routes may have passed. The oldest doubt comes first."""
        self._unverifiable: set[str] = set()

    def apply(self, change: Change) -> None:
        changed = [key for key, route in change.routes.items() if self._routes.get(key) != route]
        for key in changed:
            self._replace(key, change.routes[key])
        for service, endpoints in change.endpoints.items():
            if self.endpoints.get(service) != endpoints:
                users = self._users[service]
                changed += (key for key in users if key not in self._faults)
                self.doubt(users)
                if endpoints is None:
                    del self.endpoints[service]
                else:
                    self.endpoints[service] = endpoints
        if changed or not self.revision:
            self._note(changed)

    def doubt(self, keys: Collection[str]) -> None:
        """Have those of these routes that are left out tried again. They stay out meanwhile."""
        self._doubted |= dict.fromkeys(key for key in keys if key in self._faults)

    def take_doubted(self) -> AdmittedRoute | None:
        if (key := next(iter(self._doubted), None)) is None:
            return None
        del self._doubted[key]
        return self._routes[key]

    def judged(self, route: AdmittedRoute, reason: str | None) -> None:
        """Record how a doubted route has fared. `reason` says why it still fails, or is None if it passes."""
        if route.key in self._faults and self._routes[route.key] == route:
            if reason:
                self._faults[route.key] = reason
            else:
                self._note([route.key])

    def route(self, key: str, own_template: bool) -> AdmittedRoute | None:
        """Return the route as it is to be served. A user's template may have its own way to verify a pod."""
        route = self._routes.get(key)
        if route and (key in self._faults or (own_template and key in self._unverifiable)):
            return stand_in(route)
        return route

    def snapshot(self, own_template: bool) -> Routing:
        routes = dict(self._routes)
        held_back = {*self._faults, *(self._unverifiable if own_template else ())}
        for key in held_back:
            if other := stand_in(routes.pop(key)):
                routes[key] = other
        return Routing(routes, dict(self.endpoints))

    def changed_since(self, revision: int) -> list[str]:
        newer = takewhile(lambda each: each[1] > revision, reversed(self._changed_at.items()))
        return [key for key, _ in newer][::-1]

    def left_out(self, own_template: bool) -> dict[str, str]:
        return self._faults | dict.fromkeys(self._unverifiable if own_template else (), NO_AUTHORITY)

    def rendered(self, revision: int, faults: Mapping[str, Fault]) -> None:
        """Record that a configuration of `revision` is in force, so no older one will be asked about."""
        self._changed_at = {key: self._changed_at[key] for key in self.changed_since(revision)}
        # A route that has changed meanwhile deserves another try.
        self._faults |= {
            key: each.reason for key, each in faults.items() if self._routes.get(key) == each.route
        }
        self.doubt(faults.keys() & self._changed_at.keys())

    def unverifiable_faults(self) -> dict[str, Fault]:
        return {key: Fault(self._routes[key], NO_AUTHORITY) for key in self._unverifiable}

    def _note(self, changed: list[str]) -> None:
        self.revision += 1
        for key in changed:
            self._faults.pop(key, None)
            self._doubted.pop(key, None)
            self._changed_at.pop(key, None)
            self._changed_at[key] = self.revision

    def _replace(self, key: str, route: AdmittedRoute | None) -> None:
        self._unverifiable.discard(key)
        if old := self._routes.pop(key, None):
            for service in old.weights:
                self._users.remove(service, key)
        if route:
            self._routes[key] = route
            for service in route.weights:
                self._users.add(service, key)
            if unverifiable(route, self._setting):
                self._unverifiable.add(key)

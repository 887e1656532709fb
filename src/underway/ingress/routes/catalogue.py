"""This module keeps the routing in step with the Routes, EndpointSlices and Secrets, one change at a time.

A put examines only its own object. What follows for others is worked out at the next reading, once for each
host and service touched, so a start is linear even if all routes share one of them.
"""

from collections.abc import Mapping, Set
from typing import TypeVar

from underway.api import Route
from underway.core.kube import EndpointSlice, Secret
from underway.core.kube import full_name as join
from underway.ingress.routes.impl.admission import Candidate, examine
from underway.ingress.routes.impl.annotations import ignored_annotations
from underway.ingress.routes.impl.claims import Claims, Ruling
from underway.ingress.routes.impl.index import Index
from underway.ingress.routes.impl.names import is_object_name
from underway.ingress.routes.impl.policy import Policy
from underway.ingress.routes.impl.rejection import Rejection, printable
from underway.ingress.routes.impl.services import Services
from underway.ingress.routes.impl.tls import Materials, secret_name
from underway.ingress.routes.model import AdmittedRoute, Change, Endpoint, Routing, Verdict
from underway.ingress.routes.weights import split

T = TypeVar("T")


class Catalogue:
    def __init__(self, env: Mapping[str, str]) -> None:
        """Raise Refused for a bad setting."""
        self._policy = Policy(env)
        self._materials = Materials()
        self._claims = Claims(self._policy.shared_hosts)
        self._services = Services()
        self._routes: dict[str, Route] = {}
        self._candidates: dict[str, Candidate] = {}
        self._secrets: dict[str, Secret | str] = {}
        self._secret_users: Index[str] = Index()
        self._wanted: frozenset[str] | None = None
        self._unclaiming: set[str] = set()
        """These routes were put and have no claim, so no ruling will name them."""
        self._served: dict[str, AdmittedRoute] = {}
        self._verdicts: dict[str, Verdict] = {}
        # These hold what the last take knew of all that has been touched since.
        self._taken_routes: dict[str, AdmittedRoute | None] = {}
        self._taken_endpoints: dict[str, tuple[Endpoint, ...] | None] = {}
        self._taken_verdicts: dict[str, Verdict | None] = {}

    def put_route(self, full_name: str, route: Route | None) -> None:
        """Record a Route, or with None that it is gone. One that ROUTE_LABELS leaves out counts as gone."""
        old = self._routes.pop(full_name, None)
        if route and self._policy.selects(route):
            self._routes[full_name] = route
        new = self._routes.get(full_name)
        if _admission_inputs(old) == _admission_inputs(new):
            return
        if _secret_of(old) != _secret_of(new):
            self._wanted = None
            if secret := _secret_of(old):
                self._secret_users.remove(secret, full_name)
            if secret := _secret_of(new):
                self._secret_users.add(secret, full_name)
        if old and (new is None or old.metadata.uid != new.metadata.uid):
            # A later Route of this name has no status yet, and needs its verdict even if that is the same.
            self._verdicts.pop(full_name, None)
            self._taken_verdicts.pop(full_name, None)
        self._examine(full_name)

    def put_slice(self, full_name: str, endpoint_slice: EndpointSlice | None) -> None:
        self._services.put_slice(full_name, endpoint_slice)

    def put_secret(self, full_name: str, secret: Secret | str) -> None:
        """Record a Secret, or a string that says why the Secret cannot be read."""
        self._secrets[full_name] = secret
        for name in self._secret_users[full_name]:
            self._examine(name)

    def wanted_secrets(self) -> Set[str]:
        """Return the Secrets that routes name.

        Until a Secret is put, its routes have the reason ExternalCertificatePending.
        """
        if self._wanted is None:
            self._wanted = frozenset(self._secret_users.keys())
        return self._wanted

    def take(self) -> tuple[Change, list[Verdict]]:
        """Return what has changed since the last take. A Route that is gone has no verdict."""
        self._settle()
        routes = _differences(self._taken_routes, self._served)
        endpoints = _differences(self._taken_endpoints, self._services.endpoints)
        verdicts = _differences(self._taken_verdicts, self._verdicts)
        self._taken_routes, self._taken_endpoints, self._taken_verdicts = {}, {}, {}
        return Change(routes, endpoints), [each for each in verdicts.values() if each]

    def verdict(self, full_name: str) -> Verdict | None:
        self._settle()
        return self._verdicts.get(full_name)

    @property
    def routing(self) -> Routing:
        """Return a copy of the routing, which later puts leave alone."""
        self._settle()
        return Routing(dict(self._served), dict(self._services.endpoints))

    def _examine(self, name: str) -> None:
        # The old candidate lives until the new one is made, and with it the PEM that it has parsed.
        old = self._candidates.pop(name, None)
        if old and old.claim:
            self._claims.remove(old.claim)
        if route := self._routes.get(name):
            secret = self._secrets.get(_secret_of(route))
            new = self._candidates[name] = examine(route, secret, self._policy, self._materials)
            if new.claim:
                self._claims.add(new.claim)
                self._unclaiming.discard(name)
                return
        self._unclaiming.add(name)

    def _settle(self) -> None:
        outcomes: dict[str, AdmittedRoute | Rejection] = {}
        unclaiming, self._unclaiming = self._unclaiming, set()
        for name in unclaiming:
            self._serve(name, None)
            if candidate := self._candidates.get(name):
                outcomes[name] = candidate.outcome
        for ruling in self._claims.rulings():
            outcomes |= self._apply(ruling)
        for key, before in self._services.refresh().items():
            self._taken_endpoints.setdefault(key, before)
            for name in self._services.routes_of(key):
                outcomes.setdefault(name, self._candidates[name].outcome)
        for name, outcome in outcomes.items():
            self._taken_verdicts.setdefault(name, self._verdicts.get(name))
            self._verdicts[name] = self._verdict(name, outcome)

    def _apply(self, ruling: Ruling) -> dict[str, AdmittedRoute | Rejection]:
        outcomes = {}
        holders = [claim for claim, lost in ruling.items() if lost is None]
        # A barrier on the prefix of a bad path must not displace the route that has that very path.
        served_paths = {
            each.path or "/"
            for each in holders
            if isinstance(self._candidates[join(each.namespace, each.name)].outcome, AdmittedRoute)
        }
        for claim, lost in ruling.items():
            name = join(claim.namespace, claim.name)
            candidate = self._candidates[name]
            outcome = outcomes[name] = lost or candidate.outcome
            if isinstance(outcome, AdmittedRoute):
                self._serve(name, outcome)
            elif not lost and (len(holders) > 1 or self._claims.has_wildcard_over(claim.host)):
                barrier = candidate.barrier
                self._serve(name, barrier if barrier and (barrier.path or "/") not in served_paths else None)
            else:
                self._serve(name, None)
        return outcomes

    def _serve(self, name: str, new: AdmittedRoute | None) -> None:
        key = name.replace("/", ":", 1)
        old = self._served.get(key)
        if old is new:
            return
        self._taken_routes.setdefault(key, old)
        if new:
            self._served[key] = new
        else:
            del self._served[key]
        self._services.repoint(name, old.weights if old else (), new.weights if new else ())

    def _verdict(self, name: str, outcome: AdmittedRoute | Rejection) -> Verdict:
        route = self._routes[name]
        about, spec = route.metadata, route.spec
        rejection = outcome if isinstance(outcome, Rejection) else None
        shares = split(outcome, self._services.endpoints) if isinstance(outcome, AdmittedRoute) else {}
        return Verdict(
            namespace=printable(about.namespace, 253),
            name=printable(about.name, 253),
            host=self._candidates[name].host,
            wildcard_policy="Subdomain" if spec.wildcard_policy == "Subdomain" else "None",
            admitted=rejection is None,
            reason=rejection.reason if rejection else "",
            message=rejection.message if rejection else "",
            ignored_annotations=ignored_annotations(about.annotations, spec, self._policy.adjusts_case),
            split={key.partition("/")[2]: share for key, share in shares.items()},
        )


def _admission_inputs(route: Route | None) -> object:
    """Return all that admission reads of a selected Route."""
    if route is None:
        return None
    return route.spec, route.metadata.annotations, route.metadata.uid, route.metadata.creation_timestamp


def _secret_of(route: Route | None) -> str:
    if route and is_object_name(name := secret_name(route.spec.tls)):
        return join(route.metadata.namespace, name)
    return ""


def _differences(before: Mapping[str, T | None], now: Mapping[str, T]) -> dict[str, T | None]:
    return {key: now.get(key) for key in sorted(before) if now.get(key) != before[key]}

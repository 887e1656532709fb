"""This module decides what a Route's `status.ingress` says for this router, and which Events go with it."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from underway.api import Route
from underway.api.route import RouteCondition, RouteIngress
from underway.core.kube import Manifest, provided
from underway.ingress.routes import Verdict

_ADMITTED = "Admitted"
_IGNORED = "these annotations are ignored: "
_EVENT_CHARACTERS = 900
_MOST_EVENTS = 10


@dataclass(frozen=True)
class Router:
    name: str
    canonical_hostname: str

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Router":
        return cls(env["ROUTER_SERVICE_NAME"], env.get("ROUTER_CANONICAL_HOSTNAME", ""))


@dataclass(frozen=True)
class Update:
    patch: Manifest | Sequence[Manifest]
    """The patch fails if the Route has changed since it was read."""
    warnings: Sequence[tuple[str, str]] = ()
    """Each is a reason and a message. They come with a change of status, so a new leader repeats none."""


def update(route: Route, verdict: Verdict | None, router: Router, now: str) -> Update | None:
    entries = route.status.ingress
    places = [index for index, each in enumerate(entries) if each.router_name == router.name]
    if verdict is None:
        return Update(_patch(route, places, None)) if places else None
    if verdict.reason == "ExternalCertificatePending":
        return None
    old = entries[places[0]] if places else RouteIngress()
    before = next((each for each in old.conditions if each.type == _ADMITTED), RouteCondition())
    status, warnings = str(verdict.admitted), _warnings(verdict)
    after = RouteCondition(
        type=_ADMITTED,
        status=status,
        reason=verdict.reason,
        message="; ".join(message for _, message in warnings),
        last_transition_time=before.last_transition_time if before.status == status else now,
    )
    new = RouteIngress(
        router_name=router.name,
        host=verdict.host,
        wildcard_policy=verdict.wildcard_policy,
        router_canonical_hostname=router.canonical_hostname,
        conditions=(after,),
    )
    if new == old and len(places) == 1:
        return None
    return Update(_patch(route, places, new), () if after == before else warnings)


def _warnings(verdict: Verdict) -> list[tuple[str, str]]:
    if not verdict.admitted:
        return [(verdict.reason, verdict.message)]
    parts = textwrap.wrap(
        ", ".join(verdict.ignored_annotations),
        _EVENT_CHARACTERS,
        break_on_hyphens=False,
        max_lines=_MOST_EVENTS,
        placeholder=" and more",
    )
    return [("AnnotationIgnored", _IGNORED + part.rstrip(",")) for part in parts]


def _patch(route: Route, places: Sequence[int], new: RouteIngress | None) -> Manifest | list[Manifest]:
    """Patch by index, so that other routers' entries keep even the fields that we do not know."""
    version = route.metadata.resource_version
    if not route.status.ingress:
        return {"metadata": {"resourceVersion": version}, "status": {"ingress": [new]}}
    steps: list[Manifest] = [provided("/metadata/resourceVersion", version)]
    steps += ({"op": "remove", "path": f"/status/ingress/{index}"} for index in reversed(places))
    if new:
        steps.append({"op": "add", "path": f"/status/ingress/{places[0] if places else '-'}", "value": new})
    return steps

"""This module works out what a sub-domain's settings ask of a node."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from underway.api import (
    Constraint,
    SubdomainSettings,
    Toleration,
    constraint_problems,
    parse_constraint,
    with_default_requests,
)
from underway.clusters.placement.affinity import Affinity, Term
from underway.clusters.placement.pods import Amounts, Container, Requirements, Workload, pod_requests
from underway.core import Refused
from underway.core.kube import fitted

_STOCK: dict[str, Any] = {"spec": {"containers": [{}]}}


class _MainPod(Workload, frozen=True, kw_only=True):
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] | None = None
    affinity: Affinity | None = None


@dataclass(frozen=True)
class PodNeeds:
    """An engine's pod asks this of a node."""

    requests: Amounts
    selector: Mapping[str, str]
    tolerations: tuple[Toleration, ...]
    terms: tuple[Term, ...]
    """The node must meet one of these terms of the required node affinity, if there are any."""


@dataclass(frozen=True)
class Needs:
    constraints: tuple[Constraint, ...]
    pod: PodNeeds
    by_cluster: Mapping[str, PodNeeds]
    """In these clusters, these needs take the place of `pod`."""

    def in_cluster(self, cluster: str) -> PodNeeds:
        return self.by_cluster.get(cluster, self.pod)


def needs_of(settings: SubdomainSettings) -> Needs:
    """Return what the settings need. Raise `Refused` if a constraint is malformed."""
    if problem := next(constraint_problems({"constraints": settings.constraints}), None):
        raise Refused(f"spec.{problem}")
    by_cluster = {cluster: _pod_needs(settings.in_cluster(cluster)) for cluster in settings.per_cluster}
    return Needs(tuple(map(parse_constraint, settings.constraints)), _pod_needs(settings), by_cluster)


def _pod_needs(settings: SubdomainSettings) -> PodNeeds:
    own = msgspec.to_builtins(settings.resources)
    mains = [each.template for each in settings.custom.components if each.main] if settings.custom else []
    # What is wrong with a template, the API server says better once the engine is launched.
    with contextlib.suppress(msgspec.ValidationError, ArithmeticError, LookupError, TypeError, ValueError):
        return _needs(_main_pod(fitted(next(iter(mains), _STOCK), settings.pod), own))
    return _needs(_main_pod(_STOCK, own))


def _main_pod(template: Mapping[str, Any], own: Mapping[str, Any]) -> _MainPod:
    pod = msgspec.convert(template["spec"], _MainPod)
    given = own if any(own.values()) else msgspec.to_builtins(pod.containers[0].resources)
    resources = with_default_requests(given or {}, msgspec.to_builtins(pod.resources) or {})
    main = Container(resources=msgspec.convert(resources, Requirements))
    return replace(pod, containers=(main, *pod.containers[1:]))


def _needs(pod: _MainPod) -> PodNeeds:
    requests = {resource: value for resource, value in sorted(pod_requests(pod).items()) if value > 0}
    terms = pod.affinity.required_terms if pod.affinity else ()
    return PodNeeds(requests, pod.node_selector or {}, pod.tolerations or (), terms)

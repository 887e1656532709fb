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
    constraint_problems,
    parse_constraint,
    with_default_requests,
)
from underway.clusters.placement.pods import Amounts, Container, Requirements, Workload, pod_requests
from underway.clusters.placement.taints import Toleration
from underway.core import Refused


class _MainPod(Workload, frozen=True, kw_only=True):
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] | None = None


@dataclass(frozen=True)
class Needs:
    constraints: tuple[Constraint, ...]
    requests: Amounts
    selector: Mapping[str, str]
    tolerations: tuple[Toleration, ...]


def needs_of(settings: SubdomainSettings) -> Needs:
    """Return what the settings need. Raise `Refused` if a constraint is malformed."""
    if problem := next(constraint_problems({"constraints": settings.constraints}), None):
        raise Refused(f"spec.{problem}")
    constraints = tuple(map(parse_constraint, settings.constraints))
    own = msgspec.to_builtins(settings.resources)
    for component in settings.custom.components if settings.custom else ():
        # What is wrong with a template, the API server says better once the engine is launched.
        with contextlib.suppress(msgspec.ValidationError, ArithmeticError, LookupError):
            if component.main:
                return _needs(constraints, _main_pod(component.template, own))
    return _needs(constraints, _main_pod({"spec": {"containers": [{}]}}, own))


def _main_pod(template: Mapping[str, Any], own: Mapping[str, Any]) -> _MainPod:
    pod = msgspec.convert(template["spec"], _MainPod)
    given = own if any(own.values()) else msgspec.to_builtins(pod.containers[0].resources)
    resources = with_default_requests(given or {}, msgspec.to_builtins(pod.resources) or {})
    main = Container(resources=msgspec.convert(resources, Requirements))
    return replace(pod, containers=(main, *pod.containers[1:]))


def _needs(constraints: tuple[Constraint, ...], pod: _MainPod) -> Needs:
    return Needs(
        constraints,
        {resource: value for resource, value in sorted(pod_requests(pod).items()) if value > 0},
        pod.node_selector or {},
        pod.tolerations or (),
    )

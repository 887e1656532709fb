"""This module adds up what a pod requests, as the Kubernetes scheduler counts it."""

import functools
from collections.abc import Mapping

from underway.api import Part, amount

Amounts = dict[str, float]
Quantities = dict[str, str | float]


class Requirements(Part, frozen=True, kw_only=True):
    requests: Quantities | None = None
    limits: Quantities | None = None


class Container(Part, frozen=True, kw_only=True):
    resources: Requirements | None = None
    restart_policy: str | None = None


class Workload(Part, frozen=True, kw_only=True):
    """These are the parts of a pod's spec that take room. A user's template may leave any key empty."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] | None = None
    resources: Requirements | None = None
    overhead: Quantities | None = None


def pod_requests(pod: Workload) -> Amounts:
    running: Amounts = {}
    peak: Amounts = {}
    for container in pod.init_containers or ():
        starting = added(running, _container_requests(container))
        peak = _larger(peak, starting)
        if container.restart_policy == "Always":
            running = starting
    for container in pod.containers:
        running = added(running, _container_requests(container))
    total = _larger(running, peak)
    if pod.resources:
        total = amounts(pod.resources.limits) | total | amounts(pod.resources.requests)
    return added(total, amounts(pod.overhead)) | {"pods": 1}


def amounts(quantities: Quantities | None) -> Amounts:
    return {resource: _number(quantity) for resource, quantity in (quantities or {}).items()}


def added(some: Mapping[str, float], more: Mapping[str, float]) -> Amounts:
    return {**some, **{resource: tidy(some.get(resource, 0) + value) for resource, value in more.items()}}


def tidy(number: float) -> float:
    """Round away a float's error, by which three times 100m would not fit into 300m."""
    return round(number, 9)


def _container_requests(container: Container) -> Amounts:
    resources = container.resources or Requirements()
    return amounts(resources.limits) | amounts(resources.requests)


def _larger(some: Amounts, others: Amounts) -> Amounts:
    return some | {resource: max(value, some.get(resource, 0)) for resource, value in others.items()}


@functools.lru_cache(maxsize=1024)
def _number(quantity: str | float) -> float:
    return float(amount(quantity) if isinstance(quantity, str) else quantity)

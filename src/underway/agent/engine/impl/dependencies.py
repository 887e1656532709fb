"""This module holds the dependencies that the roles of all engines share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from underway.api import GROUP, Engine, Layout, Object
from underway.core import Clock, Termination
from underway.core.kube import Budget, Claim, Events, Kube, Manifest, OwnPod, Pod, Service, Store
from underway.drivers import Drivers

_DROPPED_ANNOTATION = f"{GROUP}/released"
LAYOUT_ANNOTATION = f"{GROUP}/layout"
"""The layout is an annotation, since any change of the spec may restart the engine."""
_WITH_VOLUME = "with its volume"


class Pods(Protocol):
    def get(self, name: str) -> Pod | None: ...

    def labelled(self, key: str, value: str) -> Sequence[Pod]: ...

    async def delete(self, target: Pod, grace_s: int | None = None) -> None: ...


@dataclass(frozen=True)
class Dependencies:
    kube: Kube
    engines: Store[Engine]
    stateful_sets: Store[Object]
    services: Store[Service]
    claims: Store[Claim]
    budgets: Store[Budget]
    pods: Pods
    events: Events
    drivers: Drivers
    own: OwnPod
    termination: Termination
    clock: Clock
    node_is_dead: Callable[[str | None], bool] = lambda _: False
    """Only the agent itself knows of dead nodes. An isolated role has no use for them."""


def dropped(engine: Engine) -> bool:
    """Return whether the masters have let the engine go.

    A deletion alone stops nothing, since the engine may be the active.
    """
    return engine.deleting and _DROPPED_ANNOTATION in engine.metadata.annotations


def dropping(with_volume: bool) -> Manifest:
    """Return the patch that lets an engine go."""
    return {"metadata": {"annotations": {_DROPPED_ANNOTATION: _WITH_VOLUME if with_volume else "true"}}}


def dropped_with_volume(engine: Engine) -> bool:
    return engine.metadata.annotations.get(_DROPPED_ANNOTATION) == _WITH_VOLUME


def layout_of(engine: Engine) -> Layout:
    return "isolated" if engine.metadata.annotations.get(LAYOUT_ANNOTATION) == "isolated" else "compact"

"""What the roles of all engines share."""

from dataclasses import dataclass

from underway.api import GROUP, Engine, Object
from underway.core import Clock, Termination
from underway.drivers import Drivers
from underway.kube import Budget, Claim, Events, Kube, Node, Pod, Service, Store

_RELEASED_ANNOTATION = f"{GROUP}/released"
RELEASE = {"metadata": {"annotations": {_RELEASED_ANNOTATION: "true"}}}


@dataclass(frozen=True)
class Surroundings:
    kube: Kube
    engines: Store[Engine]
    stateful_sets: Store[Object]
    services: Store[Service]
    claims: Store[Claim]
    budgets: Store[Budget]
    pods: Store[Pod]
    nodes: Store[Node]
    events: Events
    drivers: Drivers
    termination: Termination
    clock: Clock


def released(engine: Engine) -> bool:
    """Whether the masters have let it go. A deletion alone stops nothing: the engine may be the active."""
    return engine.deleting and _RELEASED_ANNOTATION in engine.metadata.annotations

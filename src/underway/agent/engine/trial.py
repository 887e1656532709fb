"""This module gives the pods that a new engine would have, for a check before anything is installed."""

from collections.abc import Mapping

from underway.agent.engine.impl import children
from underway.agent.engine.impl.placement import Placement
from underway.api import Engine, EngineSpec, Metadata, names
from underway.core.kube import Manifest
from underway.drivers import Driver


def trial_templates(spec: EngineSpec, driver: Driver, own_ids: Mapping[str, int]) -> dict[str, Manifest]:
    """Return the pod templates by their StatefulSets' names. `own_ids` are those of the agent's pod."""
    engine = Engine(metadata=Metadata(name=names.engine_name(spec.subdomain, 1)), spec=spec)
    local = children.Local(own_ids.get("runAsUser"), own_ids)
    sets = children.stateful_sets(engine, driver, Placement(()), local)
    return {name: each["spec"]["template"] for name, each in sets.items()}

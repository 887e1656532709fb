"""This module handles a volume whose node has been deleted. Its pod can never be scheduled again."""

from underway.agent.engine.impl.children import pod_name
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.runner import ROLE
from underway.api import ENGINE, Engine
from underway.core.kube import Pod, SlimNode, Store


def volume_lost(engine: Engine, pod: Pod | None, nodes: Store[SlimNode]) -> bool:
    """Return whether the engine's volume was lost with its node.

    A volume that any node can mount is not lost with one, so the scheduler must blame the volume too.
    """
    if pod is None or engine.status.node is None or nodes.get(engine.status.node):
        return False
    return "volume" in pod.unscheduled.lower() and "affinity" in pod.unscheduled


async def replace_lost_volume(engine: Engine, deps: Dependencies, nodes: Store[SlimNode]) -> None:
    """Delete the claim of a lost volume, but only for a reseed that a person has ordered.

    The engine-operator then makes a new claim, as for any that is missing.
    """
    order = engine.spec.order
    if not (order and order.action == "Reseed" and order.by_person and engine.status.reseeded != order.id):
        return
    if not volume_lost(engine, deps.pods.get(pod_name(engine.name)), nodes):
        return
    if claim := deps.claims.get(engine.name):
        await deps.claims.delete(claim)
    await deps.engines.patch_status(engine.name, {"status": {"reseeded": order.id, "node": None}})
    message = f"gave up its volume, which was on the deleted node {engine.status.node}"
    deps.events.warning(ROLE, ENGINE, engine, "VolumeReplaced", message)

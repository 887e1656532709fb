"""This module reads from an engine's pods whether they run, and whether one is lost."""

from collections.abc import Sequence

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.api import ComponentStatus, Engine, EngineStatus
from underway.core.kube import Pod, true_condition


def not_running(pod: Pod | None) -> str | None:
    """Return why the pod does not run. Readiness plays no part: a stopped engine's pod runs too."""
    if pod is None:
        return "the pod does not exist yet"
    if pod.deleting:
        return "the old pod is ending"
    if pod.unscheduled:
        return f"the pod cannot be scheduled: {pod.unscheduled}"
    for container in pod.status.container_statuses:
        if waiting := pod.pull_failure or container.state.waiting:
            return f"the pod waits: {waiting.reason} {waiting.message}".rstrip()
    running = [container.state.running is not None for container in pod.status.container_statuses]
    return None if running and all(running) and pod.status.pod_ip else "the pod is starting"


def main_runs(deps: Dependencies, engine: Engine) -> bool:
    """Return whether the engine's main component has started on this very spec, and is still there."""
    pod, stateful_set = deps.pods.get(children.pod_name(engine.name)), deps.stateful_sets.get(engine.name)
    if pod is None or stateful_set is None or not_running(pod) or not children.made_for(stateful_set, engine):
        return False
    started = any(each.pod == pod.metadata.uid for each in engine.status.components)
    return started and children.template_of(pod) == children.template_of(stateful_set)


def displaced(pod: Pod) -> bool:
    """Return whether Kubernetes ends the pod to clear its node, as by eviction, taint or preemption."""
    return true_condition(pod.status.conditions, "DisruptionTarget") is not None


def ready(pod: Pod) -> bool:
    return true_condition(pod.status.conditions, "Ready") is not None


def run_of(pod: Pod) -> str:
    """Return an ID that changes with the pod, and with each restart of its container."""
    return f"{pod.metadata.uid}/{sum(each.restart_count for each in pod.status.container_statuses)}"


def evicted(pod: Pod | None) -> bool:
    """Return whether the pod was evicted through the eviction API, and so with its budget's leave."""
    return pod is not None and any(each.reason == "EvictionByEvictionAPI" for each in pod.status.conditions)


def lost_container(engine: Engine, pod: Pod | None) -> str | None:
    """Return why the container in which a stock engine was started has gone, or is going."""
    if (starter := engine.status.starter) is None:
        return None
    return not_running(pod) or ("its container is a new one" if pod and run_of(pod) != starter.pod else None)


def lost_components(status: EngineStatus, pods: Sequence[Pod]) -> dict[ComponentStatus, Pod | None]:
    """Return the started components whose pods have gone or are going.

    A container that crashes is no loss: the kubelet starts it again, with a backoff of its own.
    """
    by_uid = {pod.metadata.uid: pod for pod in pods}
    return {each: pod for each in status.components if (pod := by_uid.get(each.pod)) is None or pod.deleting}

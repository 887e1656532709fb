"""This module reads from an engine's pods whether they run, and whether one is lost."""

from collections.abc import Iterator, Sequence

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.labels import PART_OF_LABEL
from underway.api import ComponentStatus, Engine, EngineStatus
from underway.core.kube import Cause, ContainerStatus, Pod, true_condition


def not_running(pod: Pod | None) -> str | None:
    """Return why the pod does not run. Readiness plays no part: a stopped engine's pod runs too."""
    if pod is None:
        return "the pod does not exist yet"
    if pod.deleting:
        return "the old pod is ending"
    if pod.unscheduled:
        return f"the pod cannot be scheduled: {pod.unscheduled}"
    own = own_statuses(pod)
    if own and all(each.state.running for each in own) and pod.status.pod_ip:
        return None
    if memory_kill(pod) and PART_OF_LABEL not in pod.metadata.labels:
        return "its container was killed for running out of memory, and the kubelet will start it again"
    for container in own:
        if waiting := container.state.waiting and (blocking_pull_failure(pod) or container.state.waiting):
            return f"the pod waits: {waiting.reason} {waiting.message}".rstrip()
    return "the pod is starting"


def own_statuses(pod: Pod) -> list[ContainerStatus]:
    own = children.own_containers(pod)
    return [each for each in pod.status.container_statuses if each.name in own]


def blocking_pull_failure(pod: Pod) -> Cause | None:
    """Return the failure to pull an image without which the engine cannot start."""
    own = own_statuses(pod)
    needed = [*own, *(() if any(each.state.running for each in own) else pod.status.init_container_statuses)]
    return next(filter(None, (each.pull_failure for each in needed)), None)


def memory_kill(pod: Pod | None) -> str | None:
    """Return when the engine's container was last killed whole at its memory limit, as cgroup v2 does it."""
    ends = (each.last_exit for each in (own_statuses(pod) if pod else ()))
    return next((end.finished_at for end in ends if end and end.reason == "OOMKilled"), None)


def failing_sidecars(pod: Pod) -> Iterator[str]:
    own = children.own_containers(pod)
    for each in pod.containers:
        waiting = each.state.waiting
        if each.name not in own and waiting and waiting.reason.endswith(("BackOff", "Error", "Pull")):
            yield f"its sidecar {each.name} does not run: {waiting.reason}"


def main_runs(deps: Dependencies, engine: Engine) -> bool:
    """Return whether the engine's main component has started on this very spec, and is still there."""
    pod = deps.pods.get(children.pod_name(engine.name))
    if pod is None or not_running(pod) or not made_from_spec(deps, engine, pod):
        return False
    return any(each.pod == pod.metadata.uid for each in engine.status.components)


def made_from_spec(deps: Dependencies, engine: Engine, pod: Pod) -> bool:
    stateful_set = deps.stateful_sets.get(engine.name)
    if stateful_set is None or not children.made_for(stateful_set, engine):
        return False
    return children.template_of(stateful_set) == children.template_of(pod)


def displaced(pod: Pod) -> bool:
    """Return whether Kubernetes ends the pod to clear its node, as by eviction, taint or preemption."""
    return true_condition(pod.status.conditions, "DisruptionTarget") is not None


def run_of(pod: Pod) -> str:
    """Return an ID that changes with the pod, and with each restart of its container."""
    return f"{pod.metadata.uid}/{sum(each.restart_count for each in own_statuses(pod))}"


def evicted(pod: Pod | None) -> bool:
    """Return whether the pod was evicted, with its budget's leave or by the kubelet of a node in trouble."""
    reasons = "EvictionByEvictionAPI", "TerminationByKubelet"
    return pod is not None and any(each.reason in reasons for each in pod.status.conditions)


def lost_container(engine: Engine, pod: Pod | None) -> str | None:
    """Return why the container in which a stock engine was started has gone, or is going."""
    if (starter := engine.status.starter) is None:
        return None
    anew = (
        "its container was killed for running out of memory"
        if memory_kill(pod)
        else "its container is a new one"
    )
    if reason := not_running(pod):
        return reason
    return anew if pod and starter.pod not in (run_of(pod), _run_with_sidecars(pod)) else None


def _run_with_sidecars(pod: Pod) -> str:
    """Return the ID that Underway 0.2.0 has stored for an engine that still runs."""
    return f"{pod.metadata.uid}/{sum(each.restart_count for each in pod.status.container_statuses)}"


def lost_components(status: EngineStatus, pods: Sequence[Pod]) -> dict[ComponentStatus, Pod | None]:
    """Return the started components whose pods have gone or are going.

    A container that crashes is no loss: the kubelet starts it again, with a backoff of its own.
    """
    by_uid = {pod.metadata.uid: pod for pod in pods}
    return {each: pod for each in status.components if (pod := by_uid.get(each.pod)) is None or pod.deleting}

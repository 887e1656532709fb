"""The pod-monitor: says when all of an engine's pods run, and when one is lost."""

from collections.abc import Sequence

from underway.api import ENGINE, ComponentStatus, Engine, EngineStatus
from underway.engine.impl import children
from underway.engine.impl.labels import PART_OF_LABEL
from underway.engine.impl.surroundings import Pods, Surroundings
from underway.kube import Events, Pod, Store

ROLE = "pod-monitor"


def not_running(pod: Pod | None) -> str | None:
    """Why the pod does not run. Readiness plays no part: a stopped engine's pod runs too."""
    if pod is None:
        return "the pod does not exist yet"
    if pod.deleting:
        return "the old pod is ending"
    for condition in pod.status.conditions:
        if condition.type == "PodScheduled" and condition.status == "False":
            return f"the pod cannot be scheduled: {condition.message}"
    for container in pod.status.container_statuses:
        if waiting := container.state.waiting:
            return f"the pod waits: {waiting.reason} {waiting.message}".rstrip()
    running = [container.state.running is not None for container in pod.status.container_statuses]
    return None if running and all(running) and pod.status.pod_ip else "the pod is starting"


def main_runs(around: Surroundings, engine: Engine) -> bool:
    """Whether the main one of its components has started on this very spec, and is still there."""
    pod, stateful_set = around.pods.get(children.pod_name(engine.name)), around.stateful_sets.get(engine.name)
    if pod is None or stateful_set is None or not_running(pod) or not children.made_for(stateful_set, engine):
        return False
    started = any(each.pod == pod.metadata.uid for each in engine.status.components)
    return started and children.template_of(pod) == children.template_of(stateful_set)


def ready(pod: Pod) -> bool:
    return any(each.type == "Ready" and each.status == "True" for each in pod.status.conditions)


def run_of(pod: Pod) -> str:
    """Changes with the pod, and with each restart of its container."""
    return f"{pod.metadata.uid}/{sum(each.restart_count for each in pod.status.container_statuses)}"


def evicted(pod: Pod | None) -> bool:
    """Through the eviction API, and so with its budget's leave."""
    return pod is not None and any(each.reason == "EvictionByEvictionAPI" for each in pod.status.conditions)


def lost_container(engine: Engine, pod: Pod | None) -> str | None:
    """Why the container in which a stock engine was started has gone, or is going."""
    if (starter := engine.status.starter) is None:
        return None
    return not_running(pod) or ("its container is a new one" if pod and run_of(pod) != starter.pod else None)


def lost_components(status: EngineStatus, pods: Sequence[Pod]) -> dict[ComponentStatus, Pod | None]:
    """A container that crashes is no loss: the kubelet starts it again, with a backoff of its own."""
    by_uid = {pod.metadata.uid: pod for pod in pods}
    return {each: pod for each in status.components if (pod := by_uid.get(each.pod)) is None or pod.deleting}


class PodMonitor:
    def __init__(self, name: str, engines: Store[Engine], pods: Pods, events: Events) -> None:
        self._name = name
        self._engines = engines
        self._pods = pods
        self._events = events
        self._announced: list[str] = []
        self._reported: set[str] = set()

    def pods(self) -> list[Pod]:
        main = self._pods.get(children.pod_name(self._name))
        parts = self._pods.labelled(PART_OF_LABEL, self._name)
        return [*parts, main] if main and main not in parts else [*parts]

    def review(self) -> None:
        """Says each thing once."""
        if (engine := self._engines.get(self._name)) is None:
            return
        main, starter = self._pods.get(children.pod_name(self._name)), engine.status.starter
        pods = self.pods() if children.components(engine) else [main] if main else []
        losses = {
            each.pod: (pod, f"its {each.name} pod", "it was deleted")
            for each, pod in lost_components(engine.status, pods).items()
        }
        if starter and (why := lost_container(engine, main)):
            losses[starter.pod] = main, "its pod", why
        for run in losses.keys() - self._reported:
            self._report_loss(engine, *losses[run])
        self._reported = set(losses)
        runs = sorted(run_of(pod) for pod in pods if not not_running(pod))
        awaited = engine.status.phase in ("Pending", "WaitingForPods", "Starting")
        if (
            main
            and awaited
            and len(runs) == max(1, len(children.components(engine)))
            and runs != self._announced
        ):
            self._announced = runs
            which = "its pod runs" if len(runs) == 1 else "all its pods run, the main one"
            self._events.normal(ROLE, ENGINE, engine, "PodsRunning", f"{which} on {main.spec.node_name}")

    def _report_loss(self, engine: Engine, pod: Pod | None, which: str, why: str) -> None:
        if evicted(pod):
            self._events.normal(ROLE, ENGINE, engine, "PodEvicted", f"{which} is being evicted")
        else:
            self._events.warning(ROLE, ENGINE, engine, "PodLost", f"{which} was lost: {why}")

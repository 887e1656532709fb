"""The pod-monitor: says when all of an engine's pods run, and when one is lost."""

from datetime import datetime

from underway.api import ENGINE, Engine, timestamp
from underway.engine.impl import children
from underway.engine.impl.surroundings import Surroundings
from underway.kube import Events, Pod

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


def overdue(pod: Pod, date: datetime) -> bool:
    """Its kubelet should have ended it by now."""
    due = pod.metadata.deletion_timestamp
    return due is not None and due < timestamp(date)


def ready(pod: Pod) -> bool:
    return any(each.type == "Ready" and each.status == "True" for each in pod.status.conditions)


def run_of(pod: Pod) -> str:
    """Changes with the pod, and with each restart of its container."""
    return f"{pod.metadata.uid}/{sum(each.restart_count for each in pod.status.container_statuses)}"


def evicted(pod: Pod | None) -> bool:
    """Through the eviction API, and so with its budget's leave."""
    return pod is not None and any(each.reason == "EvictionByEvictionAPI" for each in pod.status.conditions)


class PodMonitor:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._announced: str | None = None

    def lost(self, engine: Engine, pod: Pod | None) -> bool:
        """Whether the container in which the engine was started has gone, or is going."""
        starter = engine.status.starter
        why = not_running(pod) or (
            pod and starter and run_of(pod) != starter.pod and "its container is a new one"
        )
        if starter is None or not why:
            return False
        self.report_loss(engine, pod, "its pod", why)
        return True

    def report_loss(self, engine: Engine, pod: Pod | None, which: str, why: str) -> None:
        if evicted(pod):
            self._events.normal(ROLE, ENGINE, engine, "PodEvicted", f"{which} is being evicted")
        else:
            self._events.warning(ROLE, ENGINE, engine, "PodLost", f"{which} was lost: {why}")

    def announce_all(self, engine: Engine) -> None:
        self._events.normal(ROLE, ENGINE, engine, "PodsRunning", "the pods of all its components run")

    def announce(self, engine: Engine, pod: Pod) -> None:
        if run_of(pod) != self._announced:
            self._announced = run_of(pod)
            self._events.normal(ROLE, ENGINE, engine, "PodsRunning", f"its pod runs on {pod.spec.node_name}")

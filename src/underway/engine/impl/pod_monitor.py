"""The pod-monitor: says when all of an engine's pods run, and when one is lost."""

from underway.api import ENGINE, Engine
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


class PodMonitor:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._announced: str | None = None

    def look(self, engine: Engine, pod: Pod | None) -> str | None:
        """As `not_running`, with an Event at each turn for the better or the worse."""
        why = not_running(pod)
        started = engine.status.starter.pod if engine.status.starter else None
        if pod and not why:
            if pod.metadata.uid not in (self._announced, started):
                self._events.normal(
                    ROLE, ENGINE, engine, "PodsRunning", f"its pod runs on {pod.spec.node_name}"
                )
            self._announced = pod.metadata.uid
        elif self._announced:
            if started == self._announced:
                self._events.warning(ROLE, ENGINE, engine, "PodLost", f"its pod was lost: {why}")
            self._announced = None
        return why

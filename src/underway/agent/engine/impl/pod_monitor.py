"""The pod-monitor reports when all of an engine's pods run, and when one is lost."""

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Pods
from underway.agent.engine.impl.labels import PART_OF_LABEL
from underway.agent.engine.impl.pod_states import (
    evicted,
    lost_components,
    lost_container,
    not_running,
    run_of,
)
from underway.api import ENGINE, Engine
from underway.core.kube import Events, Pod, Store

ROLE = "pod-monitor"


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
        """Record an event, once, for each lost pod and for a set of pods that all run."""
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
        all_run = len(runs) == max(1, len(children.components(engine)))
        if main and awaited and all_run and runs != self._announced:
            self._announced = runs
            which = "its pod runs" if len(runs) == 1 else "all its pods run, the main one"
            self._events.normal(ROLE, ENGINE, engine, "PodsRunning", f"{which} on {main.spec.node_name}")

    def _report_loss(self, engine: Engine, pod: Pod | None, which: str, why: str) -> None:
        if evicted(pod):
            self._events.normal(ROLE, ENGINE, engine, "PodEvicted", f"{which} is being evicted")
        else:
            self._events.warning(ROLE, ENGINE, engine, "PodLost", f"{which} was lost: {why}")

"""This module writes the engine-operator's progress into the Engine's status."""

from collections.abc import Callable, Sequence
from typing import Any

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.api import Engine, EnginePhase, EngineStatus, Finding
from underway.core import join_address
from underway.core.kube import conditions_change

Progress = tuple[EnginePhase, str]


class StatusWriter:
    def __init__(self, deps: Dependencies, ailments: Callable[[], Sequence[str]]) -> None:
        self._deps = deps
        self._ailments = ailments

    def latest(self, engine: Engine) -> EngineStatus:
        """Return the engine's status, including what this turn has written."""
        return (self._deps.engines.get(engine.name) or engine).status

    async def publish(self, engine: Engine, progress: Progress, **results: Any) -> None:
        """Write the status. `engine` is the one that was acted on, so a later spec is not observed yet."""
        deps, (phase, message) = self._deps, progress
        driver, generation = deps.drivers[engine.spec.driver], engine.metadata.generation
        before = self.latest(engine)
        pod = deps.pods.get(children.pod_name(engine.name))
        service, stateful_set = deps.services.get(engine.name), deps.stateful_sets.get(engine.name)
        pending = None
        if stateful_set and children.made_for(stateful_set, engine):
            digest = children.template_digest(engine, driver)
            pending = None if children.template_of(stateful_set) == digest else digest
        health = Finding("Healthy", True, "Healthy", "the health checks find nothing wrong")
        if ailing := "; ".join(self._ailments()):
            health = Finding("Healthy", False, "Ailing", ailing)
        findings = [Finding("Ready", phase == "Running", phase, message), health]
        address = service and join_address(service.spec.cluster_ip, driver.port(engine.spec))
        change = conditions_change(
            before,
            generation,
            findings,
            deps.clock.date(),
            phase=phase,
            node=pod.spec.node_name if pod and pod.spec.node_name else before.node,
            address=address or before.address,
            pending_template=pending,
            **results,
        )
        if change:
            await deps.engines.patch_status(engine.name, change)

"""This module writes the engine-operator's progress into the Engine's status."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.api import Engine, EnginePhase, EngineStatus, Finding, conditions
from underway.core.kube import status_change
from underway.core.web import join_address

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
        pod, service, stateful_set = (
            deps.pods.get(children.pod_name(engine.name)),
            deps.services.get(engine.name),
            deps.stateful_sets.get(engine.name),
        )
        pending = None
        if stateful_set and children.made_for(stateful_set, engine):
            digest = children.template_digest(engine, driver)
            pending = None if children.template_of(stateful_set) == digest else digest
        ailing = "; ".join(self._ailments())
        findings = [
            Finding("Ready", phase == "Running", phase, message),
            Finding(
                "Healthy",
                not ailing,
                "Ailing" if ailing else "Healthy",
                ailing or "the checks find nothing wrong",
            ),
        ]
        after = replace(
            before,
            observed_generation=generation,
            conditions=conditions(findings, before, generation, deps.clock.date()),
            phase=phase,
            node=pod.spec.node_name if pod and pod.spec.node_name else before.node,
            address=join_address(service.spec.cluster_ip, driver.port(engine.spec))
            if service
            else before.address,
            pending_template=pending,
            **results,
        )
        if change := status_change(before, after):
            await deps.engines.patch_status(engine.name, change)

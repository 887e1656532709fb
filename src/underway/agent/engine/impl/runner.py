"""A runner is the part of the engine-operator that differs between stock images and custom pods."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from underway.agent.engine.impl import children, healing
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.placement import placement_of
from underway.agent.engine.impl.pod_states import run_of
from underway.agent.engine.impl.status import Progress, StatusWriter
from underway.agent.engine.impl.tasks import STARTER, STOPPER, RunTask
from underway.agent.engine.impl.users import marked_user
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, TaskResult, timestamp
from underway.core.kube import Manifest, Pod

ROLE = "engine-operator"

_TASK_WORDS = {
    STARTER: ("Start", "started the engine, which takes no writes yet"),
    STOPPER: ("Stop", "stopped the engine"),
}


@dataclass(frozen=True)
class Runner(ABC):
    """A runner reads each step off the objects themselves, so a successor goes on wherever this one died."""

    name: str
    control: Control
    review: Callable[[], None]
    """This runs the pod-monitor, where that shares our view of the pods."""
    run_task: RunTask
    status: StatusWriter
    deps: Dependencies

    @abstractmethod
    async def converge(self, engine: Engine) -> Progress:
        """Take the engine's StatefulSets and pods towards the spec, and heal a lost pod."""

    @abstractmethod
    async def remove(self, engine: Engine) -> Progress | None:
        """Stop the engine, and return None once its StatefulSets and pods have gone."""

    async def _manifests(self, engine: Engine) -> dict[str, Manifest]:
        own, claim = await self.deps.own.read(), self.deps.claims.get(self.name)
        local = children.Local(marked_user(claim), own.ids, own.settings.image_pull_secrets)
        driver = self.deps.drivers[engine.spec.driver]
        return children.stateful_sets(engine, driver, placement_of(engine, claim), local)

    def _report_applied(self, engine: Engine) -> None:
        message = f"applied its StatefulSet, Service and volume claim for {engine.spec.image}"
        self.deps.events.normal(ROLE, ENGINE, engine, "ChildrenApplied", message)

    async def _record_loss(self, engine: Engine, message: str, excused: bool, **results: Any) -> None:
        """Record that a pod was lost. One that is `excused` does not count towards disabling the engine."""
        losses = self.status.latest(engine).losses
        if not excused:
            losses = healing.with_loss(losses, self.deps.clock.date())
        await self.status.publish(engine, ("WaitingForPods", message), losses=losses, **results)
        if healing.disabled(losses):
            self.deps.events.warning(ROLE, ENGINE, engine, "Disabled", healing.DISABLED)

    async def _forget_losses(self, engine: Engine) -> None:
        """Start a fresh count of lost pods, since a new spec may be the cure."""
        await self.status.publish(
            engine, ("WaitingForPods", "applying its StatefulSet, Service and volume claim"), losses=()
        )

    def _task_result(self, task: str, engine: Engine, pod: Pod, problem: str | None) -> TaskResult:
        """Report how the starter or the stopper has ended, and return that for the status."""
        verb, success = _TASK_WORDS[task]
        if problem:
            self.deps.events.warning(task, ENGINE, engine, f"{verb}Failed", problem)
        else:
            self.deps.events.normal(task, ENGINE, engine, f"{verb}Succeeded", success)
        now = timestamp(self.deps.clock.date())
        return TaskResult(pod=run_of(pod), succeeded=not problem, message=problem or success, finished_at=now)

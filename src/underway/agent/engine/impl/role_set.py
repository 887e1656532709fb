"""This module defines the resource operator's view of an engine's roles, and their compact layout.

In that layout, the roles run as actors inside the agent.
"""

from collections.abc import Callable
from typing import Protocol

from underway.agent.engine.impl import health_checker, runner
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.engine_operator import EngineOperator
from underway.agent.engine.impl.pod_monitor import PodMonitor
from underway.agent.engine.impl.tasks import InlineTasks
from underway.agent.engine.impl.view import Control
from underway.api import Engine
from underway.core import Supervisor


class RoleSet(Protocol):
    @property
    def ailments(self) -> tuple[str, ...]: ...

    @property
    def removed(self) -> bool:
        """Return whether the engine's children have gone."""

    @property
    def absent(self) -> tuple[str, ...]:
        """Return the roles that are not running yet."""

    def wake(self) -> None: ...

    async def tend(self, engine: Engine) -> None:
        """Make sure that the engine's roles are running."""

    async def stop(self) -> None: ...


class CompactRoleSet:
    absent: tuple[str, ...] = ()

    def __init__(
        self, engine: Engine, control: Control, deps: Dependencies, on_news: Callable[[], None]
    ) -> None:
        name, monitor = engine.name, PodMonitor(engine.name, deps.engines, deps.pods, deps.events)
        health = health_checker.HealthChecker(
            name, control, deps.kube, deps.engines, deps.events, deps.clock, on_news
        )
        self._operator = EngineOperator(
            engine, control, monitor.review, InlineTasks(deps), lambda: health.ailments, deps, on_news
        )
        self._actors = {
            f"{health_checker.ROLE}-{name}": health.run,
            f"{runner.ROLE}-{name}": self._operator.run,
        }
        self._supervisor = Supervisor()
        for actor, run in self._actors.items():
            self._supervisor.start(actor, run)

    @property
    def ailments(self) -> tuple[str, ...]:
        return self._operator.ailments

    @property
    def removed(self) -> bool:
        return self._operator.removed

    def wake(self) -> None:
        self._operator.wake()

    async def tend(self, engine: Engine) -> None:
        self.wake()

    async def stop(self) -> None:
        await self._supervisor.stop(*self._actors)

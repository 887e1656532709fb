"""This module defines what runs for one engine, and the compact layout of its roles.

In that layout, the roles run as actors inside the agent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from underway.agent.engine.impl import health_checker, runner
from underway.agent.engine.impl.control import EngineControl
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.engine_operator import EngineOperator
from underway.agent.engine.impl.pod_monitor import PodMonitor
from underway.agent.engine.impl.positions import PositionReader
from underway.agent.engine.impl.tasks import perform_task
from underway.agent.engine.impl.view import Control
from underway.api import Engine, Layout
from underway.clusters.link.messages import Probe
from underway.core import Supervisor


class RoleSet(Protocol):
    """The resource operator sees an engine's roles through this interface, in either layout."""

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
        run_task = partial(perform_task, deps.kube, deps.drivers)
        self._operator = EngineOperator(
            engine, control, monitor.review, run_task, lambda: health.ailments, deps, on_news
        )
        self._supervisor = Supervisor()
        self._supervisor.start(f"{health_checker.ROLE}-{name}", health.run)
        self._supervisor.start(f"{runner.ROLE}-{name}", self._operator.run)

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
        await self._supervisor.stop_all()


@dataclass
class Roles:
    """This groups the agent's connection to one engine with the role set of the engine's layout."""

    uid: str
    control: EngineControl
    positions: PositionReader
    layout: Layout
    role_set: RoleSet

    def probe(self) -> Probe | None:
        probe, positions = self.control.probe(), self.positions.positions
        if probe and probe.state and positions:
            return replace(probe, state=replace(probe.state, components=positions))
        return probe

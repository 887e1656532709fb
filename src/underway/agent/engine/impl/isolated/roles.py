"""This module wires each of an engine's roles to run in a process of its own."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from underway.agent.engine.impl import runner
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.engine_operator import EngineOperator
from underway.agent.engine.impl.health_checker import HealthChecker
from underway.agent.engine.impl.isolated.messages import RoleInput, RoleStatus
from underway.agent.engine.impl.pod_monitor import PodMonitor
from underway.agent.engine.impl.tasks import RunTask
from underway.agent.engine.impl.view import ControlView
from underway.api import Engine
from underway.core import Clock, Supervisor
from underway.core.isolation import Channel
from underway.core.kube import POD, Events, Kube, Pod, Store
from underway.drivers import Vitals

_AGENT = "the agent"
_STOP_S = 90.0


class _RelayedControl:
    def __init__(self, channel: Channel[RoleInput]) -> None:
        self._channel = channel

    def view(self) -> ControlView:
        return self._channel.theirs.control

    async def probe_now(self) -> None:
        await self._channel.call("probe")

    async def vitals(self) -> Vitals:
        return await self._channel.ask("vitals", Vitals)

    async def take_slowest_s(self) -> float:
        return await self._channel.ask("slowest", float)

    async def stop(self) -> None:
        await self._channel.call("stop", _STOP_S)


class MonitoredPods:
    """This class holds the engine's pods, as its pod-monitor last reported them."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.told: Sequence[Pod] = ()

    def get(self, name: str) -> Pod | None:
        return next((pod for pod in self.told if pod.name == name), None)

    def labelled(self, key: str, value: str) -> Sequence[Pod]:
        return [pod for pod in self.told if pod.metadata.labels.get(key) == value]

    async def delete(self, target: Pod, grace_s: int | None = None) -> None:
        await self._kube.delete(POD, target, grace_s)


class OperatorRole:
    def __init__(self, engine: Engine, run_task: RunTask, deps: Dependencies, pods: MonitoredPods) -> None:
        self.channel = Channel(_AGENT, RoleInput, self._hear, self._say)
        self._deps = deps
        self._pods = pods
        self._monitored = asyncio.Event()
        self._unmonitored = asyncio.Event()
        self._operator = EngineOperator(
            engine,
            _RelayedControl(self.channel),
            lambda: None,
            run_task,
            lambda: self.channel.theirs.ailments,
            deps,
            self.channel.wake,
        )

    async def run(self) -> None:
        """Run the engine-operator, but only while the pod-monitor is there.

        Without the monitor, an old pod could pass for a present one.
        """
        deps = self._deps
        async with asyncio.TaskGroup() as tasks:
            for store in deps.engines, deps.stateful_sets, deps.services, deps.claims, deps.budgets:
                tasks.create_task(self._wake_on(store.changes()))
            while True:
                await self._monitored.wait()
                async with Supervisor() as actors:
                    actors.start(runner.ROLE, self._operator.run)
                    await self._unmonitored.wait()

    async def _wake_on(self, changes: AsyncIterator[str]) -> None:
        async for _ in changes:
            self._operator.wake()

    def _hear(self) -> None:
        given = self.channel.theirs
        if given.terminating:
            self._deps.termination.begin()
        if given.pods is None:
            self._monitored.clear()
            self._unmonitored.set()
        else:
            self._pods.told = given.pods
            self._unmonitored.clear()
            self._monitored.set()
        self._operator.wake()

    def _say(self) -> RoleStatus:
        return RoleStatus(ailments=self._operator.ailments, removed=self._operator.removed)


class MonitorRole:
    def __init__(self, name: str, engines: Store[Engine], pods: Store[Pod], events: Events) -> None:
        self.channel = Channel(_AGENT, RoleInput, lambda: None, self._say)
        self._pods = pods
        self._monitor = PodMonitor(name, engines, pods, events)

    async def run(self) -> None:
        async for _ in self._pods.changes():
            self.channel.wake()

    def _say(self) -> RoleStatus:
        """Review the pods before reporting them, since the engine-operator erases the trace of a loss."""
        self._monitor.review()
        return RoleStatus(pods=self._monitor.pods())


class HealthCheckerRole:
    def __init__(self, name: str, kube: Kube, engines: Store[Engine], events: Events, clock: Clock) -> None:
        self.channel: Channel[RoleInput] = Channel(
            _AGENT, RoleInput, lambda: None, lambda: RoleStatus(ailments=self._checker.ailments)
        )
        self._checker: HealthChecker = HealthChecker(
            name, _RelayedControl(self.channel), kube, engines, events, clock, self.channel.wake
        )

    async def run(self) -> None:
        await self._checker.run()

"""Wires each of an engine's roles in a process of its own."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from underway.agent.engine.impl import runner
from underway.agent.engine.impl.engine_operator import EngineOperator
from underway.agent.engine.impl.health_checker import HealthChecker
from underway.agent.engine.impl.isolated.messages import Given, Said
from underway.agent.engine.impl.pod_monitor import PodMonitor
from underway.agent.engine.impl.surroundings import Surroundings
from underway.agent.engine.impl.tasks import Tasks
from underway.agent.engine.impl.view import ControlView
from underway.api import Engine
from underway.core import Clock, Supervisor
from underway.core.isolation import End
from underway.core.kube import POD, Events, Kube, Pod, Store
from underway.drivers import Vitals

_AGENT = "the agent"
_STOP_S = 90.0


class _RelayedControl:
    def __init__(self, end: End[Given]) -> None:
        self._end = end

    def view(self) -> ControlView:
        return (self._end.theirs or Given()).control

    async def probe_now(self) -> None:
        await self._end.call("probe")

    async def vitals(self) -> Vitals:
        return await self._end.ask("vitals", Vitals)

    async def take_slowest_s(self) -> float:
        return await self._end.ask("slowest", float)

    async def stop(self) -> None:
        await self._end.call("stop", _STOP_S)


class MonitoredPods:
    """The engine's pods, as its pod-monitor last told of them."""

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
    def __init__(self, engine: Engine, tasks: Tasks, around: Surroundings, pods: MonitoredPods) -> None:
        self.end = End(_AGENT, Given, self._hear, self._say)
        self._around = around
        self._pods = pods
        self._monitored = asyncio.Event()
        self._unmonitored = asyncio.Event()
        self._operator = EngineOperator(
            engine,
            _RelayedControl(self.end),
            lambda: None,
            tasks,
            lambda: (self.end.theirs or Given()).ailments,
            around,
            self.end.wake,
        )

    async def run(self) -> None:
        """Only while the pod-monitor is there. Without it, an old pod could pass for a present one."""
        around = self._around
        async with asyncio.TaskGroup() as tasks:
            for store in (
                around.engines,
                around.stateful_sets,
                around.services,
                around.claims,
                around.budgets,
            ):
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
        given = self.end.theirs or Given()
        if given.terminating:
            self._around.termination.begin()
        if given.pods is None:
            self._monitored.clear()
            self._unmonitored.set()
        else:
            self._pods.told = given.pods
            self._unmonitored.clear()
            self._monitored.set()
        self._operator.wake()

    def _say(self) -> Said:
        return Said(ailments=self._operator.ailments, removed=self._operator.removed)


class MonitorRole:
    def __init__(self, name: str, engines: Store[Engine], pods: Store[Pod], events: Events) -> None:
        self.end = End(_AGENT, Given, lambda: None, self._say)
        self._pods = pods
        self._monitor = PodMonitor(name, engines, pods, events)

    async def run(self) -> None:
        async for _ in self._pods.changes():
            self.end.wake()

    def _say(self) -> Said:
        """It judges first: the engine-operator, once told of a loss, erases the trace of it."""
        self._monitor.review()
        return Said(pods=self._monitor.pods())


class HealthCheckerRole:
    def __init__(self, name: str, kube: Kube, engines: Store[Engine], events: Events, clock: Clock) -> None:
        self.end: End[Given] = End(_AGENT, Given, lambda: None, lambda: Said(ailments=self._checker.ailments))
        self._checker: HealthChecker = HealthChecker(
            name, _RelayedControl(self.end), kube, engines, events, clock, self.end.wake
        )

    async def run(self) -> None:
        await self._checker.run()

"""The engine-resource-operator: starts and removes each engine's roles, and is the way to them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from underway.agent.engine.impl.changes import Change, make_change, store_forced
from underway.agent.engine.impl.control import EngineControl, News
from underway.agent.engine.impl.credentials import SharedSecrets
from underway.agent.engine.impl.crew import Crew
from underway.agent.engine.impl.lost_volume import replace_lost_volume
from underway.agent.engine.impl.node_rules import NodeRules
from underway.agent.engine.impl.positions import PositionReader
from underway.agent.engine.impl.probe_lines import ProbeLines
from underway.agent.engine.impl.reports import report_of, standing_force
from underway.agent.engine.impl.roles import Roles
from underway.agent.engine.impl.surroundings import Surroundings, layout_of
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, Forced
from underway.clusters.link import EngineCall, EngineGone, EngineReport, Recalled
from underway.core import Feed, Lateness, Supervisor, Unavailable, WorkQueue
from underway.core.isolation import RoleWorkloads
from underway.core.kube import LateStore, Pod, Secret, SlimNode, Store, holding

ROLE = "engine-resource-operator"


class EngineResourceOperator:
    def __init__(
        self,
        around: Surroundings,
        pods: Store[Pod],
        nodes: Store[SlimNode],
        secrets: LateStore[Secret],
        hire: Callable[[Engine, Control, Callable[[], None]], Crew],
        workloads: RoleWorkloads,
    ) -> None:
        """`hire` starts the roles for an engine's layout. Its callback is for when they have news."""
        self._around = around
        self._pods = pods
        self._nodes = nodes
        self._rules = NodeRules(around.engines, nodes)
        self._hire = hire
        self._workloads = workloads
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._supervisor = Supervisor()
        self._roles: dict[str, Roles] = {}
        self._secrets = SharedSecrets(secrets, around)
        self._probes = ProbeLines()
        self._lateness = Lateness(around.clock)
        self._repeats: set[str] = set()
        self._news = Feed(self.names)

    async def run(self) -> None:
        around = self._around
        named_alike = [
            store.changes() for store in (around.engines, around.services, around.claims, around.budgets)
        ]
        try:
            async with self._supervisor:
                self._supervisor.start("lateness", self._lateness.run)
                await self._queue.run(
                    *named_alike,
                    self._owners(around.stateful_sets.changes()),
                    self._owners(self._pods.changes()),
                    self._workloads.changes(),
                    self._rules.changes(),
                )
        finally:
            leaving = [roles.crew.stop() for roles in self._roles.values()]
            self._roles.clear()
            await asyncio.gather(*leaving)

    async def _owners(self, changes: AsyncIterator[str]) -> AsyncIterator[str]:
        """By name, since an object that has gone has no labels. A component's name has no dash."""
        async for name in changes:
            stateful_set = name.removesuffix("-0")
            for engine in (stateful_set, stateful_set.rpartition("-")[0]):
                if self._around.engines.get(engine):
                    yield engine

    def names(self) -> Sequence[str]:
        return [engine.name for engine in self._around.engines.all()]

    def changes(self) -> AsyncIterator[str]:
        return self._news.subscribe()

    def take_repeats(self) -> Sequence[str]:
        repeats, self._repeats = self._repeats, set()
        return list(repeats)

    def report(self, engine: str) -> EngineReport | EngineGone:
        found = self._around.engines.get(engine)
        return self._report(found) if found else EngineGone(engine)

    def forced(self) -> Sequence[EngineReport]:
        return [self._report(each) for each in self._around.engines.all() if standing_force(each)]

    async def force(self, engine: str, forced: Forced) -> None:
        await store_forced(engine, forced, self._around)

    async def recall_credentials(self, subdomain: str) -> Recalled:
        return await self._secrets.recall(subdomain)

    async def perform(self, call: EngineCall) -> None:
        roles = self._roles.get(call.engine)
        if isinstance(call, Change):
            await make_change(call, roles, self._around)
        elif roles:
            await roles.control.perform(call)
        else:
            raise Unavailable(f"{call.engine} has no roles running")

    def _report(self, engine: Engine) -> EngineReport:
        return report_of(engine, self._roles.get(engine.name), self._around, self._nodes)

    async def _reconcile(self, name: str) -> None:
        engine, roles = self._around.engines.get(name), self._roles.get(name)
        self._news.publish(name)
        if roles and (engine is None or engine.metadata.uid != roles.uid):
            await self._stop(name)
            roles = None
        if engine is None:
            return
        roles = roles or self._start(engine)
        if roles.crew.removed:
            await self._stop(name)
            await self._workloads.remove(name)
            self._around.events.normal(ROLE, ENGINE, engine, "RolesStopped", "its roles have stopped")
            await self._around.engines.patch(name, holding(engine, False))
            return
        if roles.layout != layout_of(engine):
            # The connection stays, so the masters hear of the engine all along.
            await roles.crew.stop()
            roles.layout, roles.crew = layout_of(engine), self._crew(engine, roles.control)
        await roles.crew.tend(engine)
        await self._rules.renew(engine)
        await replace_lost_volume(engine, self._around, self._nodes)
        if roles.layout == "compact":
            await self._workloads.remove(name)

    def _start(self, engine: Engine) -> Roles:
        name = engine.name

        def on_news(news: News) -> None:
            (self._repeats.add if news == "none" else self._news.publish)(name)
            if news == "answers":
                roles.crew.wake()

        secret = self._secrets.of(engine)
        control = EngineControl(name, self._around, secret, self._probes, self._lateness, on_news)
        positions = PositionReader(name, control, self._around)
        roles = Roles(engine.metadata.uid, control, positions, layout_of(engine), self._crew(engine, control))
        self._roles[name] = roles
        self._supervisor.start(f"positions-{name}", positions.run)
        self._supervisor.start(f"control-{name}", control.run)
        return roles

    def _crew(self, engine: Engine, control: Control) -> Crew:
        return self._hire(engine, control, lambda: self._queue.add(engine.name))

    async def _stop(self, name: str) -> None:
        self._repeats.discard(name)
        try:
            await self._roles.pop(name).crew.stop()
        finally:
            await self._supervisor.stop(f"positions-{name}", f"control-{name}")

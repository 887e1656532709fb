"""The engine-resource-operator starts and removes each engine's roles, and passes calls on to them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

from msgspec.structs import replace

from underway.agent.engine.impl import children
from underway.agent.engine.impl.changes import Change, make_change, store_forced
from underway.agent.engine.impl.control import EngineControl, News, ProbeQueues
from underway.agent.engine.impl.credentials import SharedSecrets
from underway.agent.engine.impl.dependencies import Dependencies, layout_of
from underway.agent.engine.impl.intake import Intake
from underway.agent.engine.impl.lookout import Lookout
from underway.agent.engine.impl.lost_volume import replace_lost_volume
from underway.agent.engine.impl.network_policy import NetworkPolicies
from underway.agent.engine.impl.placement import NodeRules
from underway.agent.engine.impl.positions import PositionReader
from underway.agent.engine.impl.reports import report_of, standing_force
from underway.agent.engine.impl.role_set import Roles, RoleSet
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, Forced, Unparsed
from underway.clusters.link.messages import EngineCall, EngineGone, EngineReport, Recalled
from underway.core import Feed, Lateness, Supervisor, Unavailable, WorkQueue
from underway.core.isolation import RoleWorkloads
from underway.core.kube import LateStore, Pod, Secret, SlimNode, Store, holding
from underway.drivers import Vitals

ROLE = "engine-resource-operator"


class EngineResourceOperator:
    def __init__(
        self,
        deps: Dependencies,
        pods: Store[Pod],
        nodes: Store[SlimNode],
        secrets: LateStore[Secret],
        policies: LateStore[Unparsed],
        start_roles: Callable[[Engine, Control, Callable[[], None]], RoleSet],
        workloads: RoleWorkloads,
        lookout: Lookout,
    ) -> None:
        """`start_roles` starts the roles for an engine's layout.

        They call its callback when they have news.
        """
        self._deps = deps
        self._pods = pods
        self._nodes = nodes
        self._rules = NodeRules(deps.engines, nodes)
        self._start_roles = start_roles
        self._workloads = workloads
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._lookout = lookout
        self._intake = Intake(deps.engines, self._queue.add)
        self._supervisor = Supervisor()
        self._roles: dict[str, Roles] = {}
        self._secrets = SharedSecrets(secrets, deps)
        self._probes = ProbeQueues()
        self._lateness = Lateness(deps.clock)
        self._repeats: set[str] = set()
        self._news = Feed[str]()
        self._policies = NetworkPolicies(deps.engines, policies, deps.clock, self._news.publish)

    async def run(self) -> None:
        deps = self._deps
        named_alike = [store.changes() for store in (deps.engines, deps.services, deps.claims, deps.budgets)]
        try:
            async with self._supervisor:
                self._supervisor.start("lateness", self._lateness.run)
                self._supervisor.start("network-policies", self._policies.run)
                self._supervisor.start("intake", lambda: self._intake.run(self._lookout.suspects()))
                self._supervisor.start("ending pods", self._hurry_ending_pods)
                sources = (
                    *named_alike,
                    self._owners(deps.stateful_sets.changes()),
                    self._owners(self._pods.changes()),
                    self._workloads.changes(),
                    self._rules.changes(),
                )
                await self._queue.run(*map(self._taken_in, sources))
        finally:
            leaving = [roles.role_set.stop() for roles in self._roles.values()]
            self._roles.clear()
            await asyncio.gather(*leaving)

    async def _hurry_ending_pods(self) -> None:
        """An engine whose pod is ending has only seconds in which its duties can be moved."""
        async for name in self._pods.changes():
            if (pod := self._pods.get(name)) and pod.deleting:
                self._intake.hurry(name.removesuffix("-0"))

    def _taken_in(self, engines: AsyncIterator[str]) -> AsyncIterator[str]:
        return (name async for name in engines if not self._intake.holds_back(name))

    async def _owners(self, changes: AsyncIterator[str]) -> AsyncIterator[str]:
        """Yield the engine that owns each changed object.

        The owner is found by name, since an object that has gone has no labels. A component's name has no
        dash.
        """
        async for name in changes:
            stateful_set = name.removesuffix("-0")
            for engine in (stateful_set, stateful_set.rpartition("-")[0]):
                if self._deps.engines.get(engine):
                    yield engine

    def names(self) -> Sequence[str]:
        return [engine.name for engine in self._deps.engines.all()]

    def changes(self) -> AsyncIterator[str]:
        """Yield each engine of which there is news."""
        return self._news.subscribe()

    def take_repeats(self) -> Sequence[str]:
        """Return the engines that were probed since the last call and found unchanged.

        `changes` omits them.
        """
        repeats, self._repeats = self._repeats, set()
        return list(repeats)

    def report(self, engine: str) -> EngineReport | EngineGone:
        found = self._deps.engines.get(engine)
        return self._report(found) if found else EngineGone(engine)

    def vitals(self) -> Iterator[tuple[str, Vitals]]:
        """Yield the engines that answer, each with its last vitals. Engines may come and go meanwhile."""
        for name, roles in list(self._roles.items()):
            if vitals := roles.control.last_vitals():
                yield name, vitals

    def forced(self) -> Sequence[EngineReport]:
        """Return the reports of the engines whose forced failover the hub has not adopted yet."""
        return [self._report(each) for each in self._deps.engines.all() if standing_force(each)]

    async def force(self, engine: str, forced: Forced) -> None:
        """Store a failover that a person has forced.

        The hub's calls count as late until the hub has adopted that decision.
        """
        await store_forced(engine, forced, self._deps)

    async def close_budget(self, name: str) -> None:
        if engine := self._deps.engines.get(name):
            await self._deps.budgets.apply(children.budget(engine, evictable=False))

    async def close_idle(self, name: str, hosts: Sequence[str]) -> int:
        """Close the engine's idle sessions from these hosts, and return how many others there are."""
        return await roles.control.close_idle(hosts) if (roles := self._roles.get(name)) else 0

    async def recall_credentials(self, subdomain: str) -> Recalled:
        return await self._secrets.recall(subdomain)

    async def perform(self, call: EngineCall) -> None:
        """Carry out a call. Raise `Refused` if the call is late, or is meant for an earlier process."""
        roles = self._roles.get(call.engine)
        if isinstance(call, Change):
            await make_change(call, roles, self._deps)
            return
        self._intake.hurry(call.engine)
        if roles is None:
            raise Unavailable(f"{call.engine} has no roles running")
        await roles.control.perform(call)

    def _report(self, engine: Engine) -> EngineReport:
        report = report_of(engine, self._roles.get(engine.name), self._deps, self._nodes)
        return replace(report, ailments=(*report.ailments, *self._policies.ailments(engine.name)))

    async def _reconcile(self, name: str) -> None:
        engine, roles = self._deps.engines.get(name), self._roles.get(name)
        self._news.publish(name)
        if roles and (engine is None or engine.metadata.uid != roles.uid):
            await self._stop(name)
            roles = None
        if engine is None:
            return
        roles = roles or self._start(engine)
        if roles.role_set.removed:
            await self._stop(name)
            await self._workloads.remove(name)
            self._deps.events.normal(ROLE, ENGINE, engine, "RolesStopped", "its roles have stopped")
            await self._deps.engines.patch(name, holding(engine, False))
            return
        if roles.layout != layout_of(engine):
            # The connection stays, so the masters hear of the engine all along.
            await roles.role_set.stop()
            roles.layout, roles.role_set = layout_of(engine), self._role_set(engine, roles.control)
        await roles.role_set.tend(engine)
        await self._rules.renew(engine)
        await replace_lost_volume(engine, self._deps, self._nodes)
        if roles.layout == "compact":
            await self._workloads.remove(name)

    def _start(self, engine: Engine) -> Roles:
        name = engine.name

        def on_news(news: News) -> None:
            (self._repeats.add if news == "none" else self._news.publish)(name)
            if news == "answers":
                roles.role_set.wake()

        secret = self._secrets.of(engine)
        control = EngineControl(name, self._deps, secret, self._probes, self._intake, self._lateness, on_news)
        positions = PositionReader(name, control, self._deps)
        roles = Roles(
            engine.metadata.uid, control, positions, layout_of(engine), self._role_set(engine, control)
        )
        self._roles[name] = roles
        self._supervisor.start(f"positions-{name}", positions.run)
        self._supervisor.start(f"control-{name}", control.run)
        return roles

    def _role_set(self, engine: Engine, control: Control) -> RoleSet:
        return self._start_roles(engine, control, lambda: self._queue.add(engine.name))

    async def _stop(self, name: str) -> None:
        self._repeats.discard(name)
        try:
            await self._roles.pop(name).role_set.stop()
        finally:
            await self._supervisor.stop(f"positions-{name}", f"control-{name}")

"""The engine-resource-operator: starts and removes each engine's roles, and is the way to them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from underway.api import ENGINE, Engine, EnginePhase, Forced, Layout, names, timestamp
from underway.core import Feed, Refused, Supervisor, Unavailable, WorkQueue
from underway.engine.impl import children
from underway.engine.impl.control import EngineControl, News
from underway.engine.impl.credentials import SharedSecrets
from underway.engine.impl.crew import Crew
from underway.engine.impl.pod_monitor import main_runs
from underway.engine.impl.positions import PositionReader
from underway.engine.impl.probe_lines import ProbeLines
from underway.engine.impl.runner import ROLE as OPERATOR
from underway.engine.impl.surroundings import LAYOUT_ANNOTATION, RELEASE, Surroundings, layout_of, released
from underway.engine.impl.tasks import set_data_aside
from underway.engine.impl.view import Control
from underway.isolation import RoleWorkloads
from underway.kube import UNTRACKED, Node, Pod, Store, holding, spec_change
from underway.link import (
    DropEngine,
    EngineCall,
    EngineGone,
    EngineReport,
    Probe,
    PutEngine,
    SetAside,
    SetBudget,
    SetLayout,
)

ROLE = "engine-resource-operator"
_AGENT = "topology-agent"


@dataclass
class _Roles:
    uid: str
    control: EngineControl
    positions: PositionReader
    layout: Layout
    crew: Crew

    def probe(self) -> Probe | None:
        probe, positions = self.control.probe(), self.positions.positions
        if probe and probe.state and positions:
            return replace(probe, state=replace(probe.state, components=positions))
        return probe


class EngineResourceOperator:
    def __init__(
        self,
        around: Surroundings,
        pods: Store[Pod],
        nodes: Store[Node],
        hire: Callable[[Engine, Control, Callable[[], None]], Crew],
        workloads: RoleWorkloads,
    ) -> None:
        """`hire` starts the roles for an engine's layout. Its callback is for when they have news."""
        self._around = around
        self._pods = pods
        self._nodes = nodes
        self._hire = hire
        self._workloads = workloads
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._supervisor = Supervisor()
        self._roles: dict[str, _Roles] = {}
        self._secrets = SharedSecrets(around.kube)
        self._probes = ProbeLines()
        self._repeats: set[str] = set()
        self._news = Feed(self.names)

    async def run(self) -> None:
        around = self._around
        named_alike = [
            store.changes() for store in (around.engines, around.services, around.claims, around.budgets)
        ]
        try:
            async with self._supervisor:
                await self._queue.run(
                    *named_alike,
                    self._owners(around.stateful_sets.changes()),
                    self._owners(self._pods.changes()),
                    self._workloads.changes(),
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
        if (found := self._around.engines.get(engine)) is None:
            return EngineGone(engine)
        status, roles = found.status, self._roles.get(engine)
        current = status.observed_generation == found.metadata.generation
        ready = status.condition("Ready")
        pod, budget = self._around.pods.get(children.pod_name(engine)), self._around.budgets.get(engine)
        phase: EnginePhase = "Removing" if released(found) else status.phase if current else "Pending"
        abandoned = pod is not None and roles is not None and self._abandoned(engine, pod, roles)
        ending = pod is not None and pod.deleting and not abandoned
        if phase in ("Running", "WaitingForPods") and (ending or abandoned):
            phase = "WaitingForPods" if ending else "Running"
        nodes = self._nodes_of(found)
        return EngineReport(
            ailments=roles.crew.ailments if roles else (),
            layout=layout_of(found),
            absent_roles=_absent(found, roles),
            ending=ending,
            cordoned=any(node.spec.unschedulable for node in nodes),
            marked=any(names.UPGRADE_ANNOTATION in node.metadata.annotations for node in nodes),
            nodes=tuple(node.name for node in nodes),
            evictable=budget is not None and budget.spec.min_available == 0,
            engine=engine,
            spec=found.spec,
            phase=phase,
            main_runs=phase != "Removing" and main_runs(self._around, found),
            detail=ready.message if ready and current and phase != "Running" else "",
            deleting=found.deleting,
            node=status.node,
            address=status.address,
            forced=_standing_force(found),
            pending_template=status.pending_template if current else None,
            probe=roles.probe() if roles else None,
        )

    async def force(self, engine: str, forced: Forced) -> None:
        change = {"status": {"forced": forced, "revision": forced.revision}}
        stored = await self._around.engines.patch_status(engine, change)
        message = f"a person has made it active in epoch {forced.epoch}, without the hub"
        self._around.events.warning(_AGENT, ENGINE, stored, "Forced", message)

    def forced(self) -> Sequence[EngineReport]:
        reports = (self.report(each.name) for each in self._around.engines.all() if _standing_force(each))
        return [each for each in reports if isinstance(each, EngineReport)]

    def _nodes_of(self, engine: Engine) -> list[Node]:
        around = self._around
        sets = [children.set_name(engine.name, each) for each in children.components(engine)] or [engine.name]
        pods = filter(None, (around.pods.get(children.pod_name(each)) for each in sets))
        return list(filter(None, (self._nodes.get(pod.spec.node_name or "") for pod in pods)))

    def _abandoned(self, engine: str, pod: Pod, roles: _Roles) -> bool:
        """Its kubelet has not ended it: the engine runs on, and is as good as any."""
        stateful_set = self._around.stateful_sets.get(engine)
        if not pod.overdue(timestamp(self._around.clock.date())) or not roles.control.view().answers_in(pod):
            return False
        return stateful_set is not None and children.template_of(stateful_set) == children.template_of(pod)

    async def perform(self, call: EngineCall) -> None:
        engine = self._around.engines.get(call.engine)
        if isinstance(call, PutEngine | SetLayout | DropEngine | SetBudget | SetAside):
            if engine and call.revision < engine.status.revision:
                raise Refused(
                    f"{call.engine} has seen revision {engine.status.revision}, so the call is late"
                )
            await self._change(call, engine)
        elif roles := self._roles.get(call.engine):
            await roles.control.perform(call)
        else:
            raise Unavailable(f"{call.engine} has no roles running")

    async def _change(
        self, call: PutEngine | SetLayout | DropEngine | SetBudget | SetAside, engine: Engine | None
    ) -> None:
        pod = self._around.pods.get(children.pod_name(call.engine))
        if isinstance(call, PutEngine):
            await self._put(call, engine)
        elif isinstance(call, DropEngine):
            await self._drop(engine)
        elif engine and isinstance(call, SetLayout):
            await self._around.engines.patch(
                engine.name, {"metadata": {"annotations": {LAYOUT_ANNOTATION: call.layout}}}
            )
        elif engine and isinstance(call, SetBudget):
            await self._around.budgets.apply(children.budget(engine, call.evictable))
        elif engine and children.components(engine) and (roles := self._roles.get(call.engine)):
            await roles.control.set_aside()
        elif engine and pod:
            await set_data_aside(self._around, engine, pod)
        else:
            raise Unavailable(f"{call.engine} has no pod")

    async def _put(self, call: PutEngine, engine: Engine | None) -> None:
        engines, events = self._around.engines, self._around.events
        if engine is None:
            labels = names.MANAGED_BY | {names.SUBDOMAIN_LABEL: call.spec.subdomain}
            metadata = {
                "name": call.engine,
                "labels": labels,
                "annotations": {LAYOUT_ANNOTATION: call.layout},
                "finalizers": [names.FINALIZER],
            }
            engine = await engines.create({"metadata": metadata, "spec": call.spec})
            await engines.patch(call.engine, UNTRACKED)
            events.normal(_AGENT, ENGINE, engine, "Created", "created it")
        elif engine.spec != call.spec:
            await engines.patch(call.engine, spec_change(engine, call.spec))
            events.normal(_AGENT, ENGINE, engine, "Updated", "gave it a new spec")

    async def _drop(self, engine: Engine | None) -> None:
        if engine:
            await self._around.engines.delete(engine)
            await self._around.engines.patch(engine.name, RELEASE)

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
        if roles.layout == "compact":
            await self._workloads.remove(name)

    def _start(self, engine: Engine) -> _Roles:
        name = engine.name

        def on_news(news: News) -> None:
            (self._repeats.add if news == "none" else self._news.publish)(name)
            if news == "answers":
                roles.crew.wake()

        control = EngineControl(
            name, self._around, self._secrets.of(engine.spec.subdomain), self._probes, on_news
        )
        positions = PositionReader(name, control, self._around)
        roles = _Roles(
            engine.metadata.uid, control, positions, layout_of(engine), self._crew(engine, control)
        )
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


def _absent(engine: Engine, roles: _Roles | None) -> tuple[str, ...]:
    return (
        roles.crew.absent if roles and roles.layout == layout_of(engine) else (f"{OPERATOR}-{engine.name}",)
    )


def _standing_force(engine: Engine) -> Forced | None:
    forced = engine.status.forced
    return forced if forced and forced.revision == engine.status.revision else None

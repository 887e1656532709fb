"""The subdomain-resource-operator: starts and removes each sub-domain's roles."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from underway.api import SUBDOMAIN, Layout, Subdomain, names
from underway.availability import Wait
from underway.clusters.link import AllAgents
from underway.clusters.placement import LaunchQueue, QueueEntry
from underway.core import Clock, Refused, Unavailable, WorkQueue
from underway.core.isolation import RoleWorkloads
from underway.core.kube import Events, Store, holding
from underway.masters.topology.commands import Answer, Command, RetryDatasets, RetryEngines
from underway.masters.topology.impl.crew import Crew
from underway.masters.topology.impl.publisher import StatusPublisher
from underway.masters.topology.impl.subdomain_operator import ROLE as OPERATOR
from underway.masters.topology.interface import LiveEngine

ROLE = "subdomain-resource-operator"

_ABSENT_S = 5.0


class _Hired(NamedTuple):
    uid: str
    layout: Layout
    crew: Crew


class SubdomainResourceOperator:
    def __init__(
        self,
        subdomains: Store[Subdomain],
        hire: Callable[[Subdomain, Callable[[], None]], Crew],
        workloads: RoleWorkloads,
        agents: AllAgents,
        launches: LaunchQueue,
        publisher: StatusPublisher,
        events: Events,
        clock: Clock,
    ) -> None:
        """`hire` starts the roles for a sub-domain's layout. Its callback is for when they come or finish."""
        self._subdomains = subdomains
        self._hire = hire
        self._workloads = workloads
        self._agents = agents
        self._launches = launches
        self._publisher = publisher
        self._events = events
        self._clock = clock
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._hired: dict[str, _Hired] = {}
        self._successors: dict[str, _Hired] = {}

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pass_on(self._agents.changes()))
                tasks.create_task(self._pass_on(self._launches.changes()))
                tasks.create_task(self._pass_on_repeats())
                tasks.create_task(self._pass_on_dataset_news())
                tasks.create_task(self._report_absences())
                await self._queue.run(self._subdomains.changes(), self._workloads.changes())
        finally:
            await self._dismiss(*self._hired)

    def live(self) -> dict[str, LiveEngine]:
        return {engine: each for name in self._hired for engine, each in self.live_in(name).items()}

    def live_in(self, subdomain: str) -> dict[str, LiveEngine]:
        hired = self._hired.get(subdomain)
        if not (hired and (standing := hired.crew.standing())):
            return {}
        snapshot, figures = standing.snapshot, {}
        active = snapshot.running(snapshot.record.active)
        for engine, heard in self._agents.engines(snapshot.record).items():
            state, probe = snapshot.usable(engine), heard.report.probe
            comparable = active and state and state.history == active.history
            lag = max(0, active.position - state.position) if active and state and comparable else None
            age_s = self._clock.now() - heard.at + (probe.age_s if probe else 0)
            figures[engine] = LiveEngine(round(age_s, 2), state.position if state else None, lag)
        return figures

    def queue(self) -> list[QueueEntry]:
        return self._launches.entries()

    async def ask(self, subdomain: str, command: Command[Answer]) -> Answer:
        if subdomain not in self._hired:
            raise Refused(f"there is no sub-domain {subdomain!r}")
        return await self._hired[subdomain].crew.ask(command)

    async def retry(self, subdomain: str, engine: str | None, dataset: str | None) -> list[str]:
        engines = await self.ask(subdomain, RetryEngines(engine)) if dataset is None else []
        datasets = await self.ask(subdomain, RetryDatasets(dataset)) if engine is None else []
        launch = engine is None and dataset is None and self._launches.retry(subdomain)
        return [*engines, *(f"{subdomain}/{name}" for name in datasets), *([subdomain] if launch else [])]

    async def _pass_on(self, news: AsyncIterator[str | None]) -> None:
        async for name in news:
            for each in list(self._hired) if name is None else [name]:
                if hired := self._hired.get(each):
                    hired.crew.wake()

    async def _pass_on_repeats(self) -> None:
        async for name in self._agents.repeats():
            if hired := self._hired.get(name):
                hired.crew.nudge()

    async def _pass_on_dataset_news(self) -> None:
        async for news in self._agents.dataset_news():
            if hired := self._hired.get(news.subdomain):
                hired.crew.look_again(news.dataset)

    async def _report_absences(self) -> None:
        """Status is the subdomain-operator's to write, and must not go on saying Ready without one."""
        since: dict[str, float] = {}
        while True:
            await asyncio.sleep(1)
            now = self._clock.now()
            since = {
                name: since.get(name, now) for name, each in self._hired.items() if not each.crew.present
            }
            for name in [name for name, at in since.items() if now - at >= _ABSENT_S]:
                hired, subdomain = self._hired.get(name), self._subdomains.get(name)
                if hired and subdomain and not hired.crew.present:
                    with contextlib.suppress(Unavailable, Refused):
                        await self._publisher.publish(subdomain, None, _absent(name))

    async def _reconcile(self, name: str) -> None:
        subdomain, hired = self._subdomains.get(name), self._hired.get(name)
        if hired and (subdomain is None or subdomain.metadata.uid != hired.uid):
            await self._dismiss(name)
            hired = None
        if subdomain is None:
            return
        if hired and hired.crew.finished:
            await self._dismiss(name)
            await self._workloads.remove(name)
            self._events.normal(ROLE, SUBDOMAIN, subdomain, "RolesStopped", "its roles have stopped")
            await self._subdomains.patch(name, holding(subdomain, False))
        elif hired or names.FINALIZER in subdomain.metadata.finalizers:
            await self._tend(subdomain)
        elif not subdomain.deleting:
            await self._subdomains.patch(name, holding(subdomain, True))

    async def _tend(self, subdomain: Subdomain) -> None:
        """The roles of the old layout go on until those of the new run, so that there is always a keeper."""
        name, layout = subdomain.name, subdomain.spec.layout
        if name in self._successors and self._successors[name].layout != layout:
            await self._successors.pop(name).crew.stop()
        place = (
            self._successors if name in self._hired and self._hired[name].layout != layout else self._hired
        )
        if name not in place:
            place[name] = _Hired(
                subdomain.metadata.uid, layout, self._hire(subdomain, lambda: self._queue.add(name))
            )
        if (successor := self._successors.get(name)) and successor.crew.present:
            old, self._hired[name] = self._hired[name], self._successors.pop(name)
            await old.crew.stop()
        await (self._successors.get(name) or self._hired[name]).crew.tend(subdomain)
        if layout == "compact":
            await self._workloads.remove(name)
        self._hired[name].crew.wake()

    async def _dismiss(self, *subdomains: str) -> None:
        leaving = [
            place.pop(name)
            for name in subdomains
            for place in (self._hired, self._successors)
            if name in place
        ]
        await asyncio.gather(*(each.crew.stop() for each in leaving))


def _absent(subdomain: str) -> Wait:
    role = f"{OPERATOR}-{subdomain}"
    return Wait(
        "RoleAbsent", f"{role} is not running, so there is no failover", f"kubectl describe deployment {role}"
    )

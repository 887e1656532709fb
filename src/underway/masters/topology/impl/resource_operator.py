"""The subdomain-resource-operator starts and removes each sub-domain's roles."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from underway.api import SUBDOMAIN, Layout, Subdomain, Wait, names
from underway.clusters.link import AllAgents
from underway.clusters.placement import LaunchQueue, QueueEntry
from underway.core import Refused, Unavailable, WorkQueue
from underway.core.isolation import RoleWorkloads
from underway.core.kube import holding
from underway.masters.topology.commands import Answer, Command, RetryDatasets, RetryEngines
from underway.masters.topology.impl.role_set import RoleSet
from underway.masters.topology.impl.subdomain_operator import ROLE as OPERATOR
from underway.masters.topology.impl.subdomain_operator import Dependencies
from underway.masters.topology.interface import LiveEngine

ROLE = "subdomain-resource-operator"

_ABSENT_S = 5.0


class _Started(NamedTuple):
    uid: str
    layout: Layout
    role_set: RoleSet


class SubdomainResourceOperator:
    def __init__(
        self,
        deps: Dependencies,
        start_roles: Callable[[Subdomain, Callable[[], None]], RoleSet],
        workloads: RoleWorkloads,
        agents: AllAgents,
        launches: LaunchQueue,
    ) -> None:
        """`start_roles` is given a callback, which is called when the roles have come or have finished."""
        self._deps = deps
        self._subdomains = deps.subdomains
        self._start_roles = start_roles
        self._workloads = workloads
        self._agents = agents
        self._launches = launches
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._to_wake = WorkQueue(ROLE, self._wake)
        """News of a cluster wakes a few sub-domains at a time, so that one in trouble is not held up."""
        self._started: dict[str, _Started] = {}
        self._successors: dict[str, _Started] = {}

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pass_on(self._agents.changes()))
                tasks.create_task(self._pass_on(self._launches.changes()))
                tasks.create_task(self._to_wake.run())
                tasks.create_task(self._pass_on_repeats())
                tasks.create_task(self._pass_on_dataset_news())
                tasks.create_task(self._report_absences())
                await self._queue.run(self._subdomains.changes(), self._workloads.changes())
        finally:
            await self._stop_roles(*self._started)

    async def live(self) -> dict[str, LiveEngine]:
        return {engine: each for name in self._started for engine, each in self.live_in(name).items()}

    def live_in(self, subdomain: str) -> dict[str, LiveEngine]:
        started = self._started.get(subdomain)
        if not (started and (standing := started.role_set.standing())):
            return {}
        snapshot, figures = standing.snapshot, {}
        active = snapshot.running(snapshot.record.active)
        for engine, heard in self._agents.engines(snapshot.record).items():
            state, probe = snapshot.usable(engine), heard.report.probe
            comparable = active and state and state.history == active.history
            lag = max(0, active.position - state.position) if active and state and comparable else None
            age_s = self._deps.clock.now() - heard.at + (probe.age_s if probe else 0)
            figures[engine] = LiveEngine(round(age_s, 2), state.position if state else None, lag)
        return figures

    async def queue(self) -> list[QueueEntry]:
        return self._launches.entries()

    async def ask(self, subdomain: str, command: Command[Answer]) -> Answer:
        if subdomain not in self._started:
            raise Refused(f"there is no sub-domain {subdomain!r}")
        return await self._started[subdomain].role_set.ask(command)

    async def retry(self, subdomain: str, engine: str | None, dataset: str | None) -> list[str]:
        """Retry the engine or the dataset, or all engines and datasets if neither is named.

        Return the names of what was retried. A dataset is named like `s1/pricing`.
        """
        engines = await self.ask(subdomain, RetryEngines(engine)) if dataset is None else []
        datasets = await self.ask(subdomain, RetryDatasets(dataset)) if engine is None else []
        launch = engine is None and dataset is None and self._launches.retry(subdomain)
        return [*engines, *(f"{subdomain}/{name}" for name in datasets), *([subdomain] if launch else [])]

    async def _pass_on(self, news: AsyncIterator[str | None]) -> None:
        async for name in news:
            if name:
                await self._wake(name)
            else:
                for each in self._started:
                    self._to_wake.add(each)

    async def _wake(self, name: str) -> None:
        if started := self._started.get(name):
            started.role_set.wake()

    async def _pass_on_repeats(self) -> None:
        async for name in self._agents.repeats():
            if started := self._started.get(name):
                started.role_set.nudge()

    async def _pass_on_dataset_news(self) -> None:
        async for news in self._agents.dataset_news():
            if started := self._started.get(news.subdomain):
                started.role_set.look_again(news.dataset)

    async def _report_absences(self) -> None:
        """Say in the status when a subdomain-operator is absent.

        That role normally writes the status, which must not go on saying Ready without it.
        """
        since: dict[str, float] = {}
        while True:
            await asyncio.sleep(1)
            now = self._deps.clock.now()
            absent = [name for name, each in self._started.items() if not each.role_set.present]
            since = {name: since.get(name, now) for name in absent}
            for name in [name for name, at in since.items() if now - at >= _ABSENT_S]:
                started, subdomain = self._started.get(name), self._subdomains.get(name)
                if started and subdomain and not started.role_set.present:
                    with contextlib.suppress(Unavailable, Refused):
                        await self._deps.publisher.publish(subdomain, None, _absent(name))

    async def _reconcile(self, name: str) -> None:
        subdomain, started = self._subdomains.get(name), self._started.get(name)
        if started and (subdomain is None or subdomain.metadata.uid != started.uid):
            await self._stop_roles(name)
            started = None
        if subdomain is None:
            return
        if started and started.role_set.finished:
            await self._stop_roles(name)
            await self._workloads.remove(name)
            self._deps.events.normal(ROLE, SUBDOMAIN, subdomain, "RolesStopped", "its roles have stopped")
            await self._subdomains.patch(name, holding(subdomain, False))
            return
        held = names.FINALIZER in subdomain.metadata.finalizers
        needs_us = not self._left_for_good(subdomain, held)
        if started or held or not needs_us:
            await self._tend(subdomain)
        if held != needs_us and not subdomain.deleting:
            await self._subdomains.patch(name, holding(self._subdomains.get(name) or subdomain, needs_us))

    def _left_for_good(self, subdomain: Subdomain, held: bool) -> bool:
        """Tell whether a team's sub-domain has stopped for an uninstall, which leaves nobody to let it go."""
        record = subdomain.status.record
        if not (subdomain.uninstalled and record and record.homes):
            return subdomain.uninstalled
        heard = {*record.clusters} <= self._agents.connections().keys()
        return record.parked and (not held or (heard and not self._agents.engines(record)))

    async def _tend(self, subdomain: Subdomain) -> None:
        """Keep the sub-domain's roles running in the layout that its spec names.

        The roles of the old layout go on until those of the new one run, so that failover never stops.
        """
        name, layout = subdomain.name, subdomain.spec.layout
        if name in self._successors and self._successors[name].layout != layout:
            await self._successors.pop(name).role_set.stop()
        moving = name in self._started and self._started[name].layout != layout
        place = self._successors if moving else self._started
        if name not in place:
            role_set = self._start_roles(subdomain, lambda: self._queue.add(name))
            place[name] = _Started(subdomain.metadata.uid, layout, role_set)
        if (successor := self._successors.get(name)) and successor.role_set.present:
            old, self._started[name] = self._started[name], self._successors.pop(name)
            await old.role_set.stop()
        await (self._successors.get(name) or self._started[name]).role_set.tend(subdomain)
        if layout == "compact":
            await self._workloads.remove(name)
        self._started[name].role_set.wake()

    async def _stop_roles(self, *subdomains: str) -> None:
        leaving = [
            place.pop(name)
            for name in subdomains
            for place in (self._started, self._successors)
            if name in place
        ]
        await asyncio.gather(*(each.role_set.stop() for each in leaving))


def _absent(subdomain: str) -> Wait:
    role = f"{OPERATOR}-{subdomain}"
    return Wait(
        "RoleAbsent", f"{role} is not running, so there is no failover", f"kubectl describe deployment {role}"
    )

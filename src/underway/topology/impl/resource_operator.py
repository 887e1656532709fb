"""The subdomain-resource-operator: starts and removes each sub-domain's roles."""

import asyncio
from dataclasses import dataclass

from underway.api import SUBDOMAIN, names
from underway.availability import AvailabilityModule, HealthChecker, Keeper
from underway.core import Refused, Supervisor, WorkQueue
from underway.datasets import DatasetOperators, DatasetsModule
from underway.kube import holding
from underway.launch import QueueEntry
from underway.topology.impl.subdomain_operator import ROLE as OPERATOR
from underway.topology.impl.subdomain_operator import SubdomainOperator, Surroundings
from underway.topology.interface import Accepted, LiveEngine

ROLE = "subdomain-resource-operator"


@dataclass(frozen=True)
class _Roles:
    uid: str
    keeper: Keeper
    health: HealthChecker
    datasets: DatasetOperators
    operator: SubdomainOperator

    def wake(self) -> None:
        self.keeper.wake()
        self.operator.wake()


class SubdomainResourceOperator:
    def __init__(
        self, around: Surroundings, availability: AvailabilityModule, datasets: DatasetsModule
    ) -> None:
        self._around = around
        self._availability = availability
        self._datasets = datasets
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._supervisor = Supervisor()
        self._roles: dict[str, _Roles] = {}

    async def run(self) -> None:
        try:
            async with self._supervisor, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pass_on_news())
                tasks.create_task(self._pass_on_advice())
                tasks.create_task(self._pass_on_dataset_news())
                await self._queue.run(self._around.subdomains.changes())
        finally:
            leaving = [roles.datasets.stop() for roles in self._roles.values() if roles.datasets.running]
            self._roles.clear()
            await asyncio.gather(*leaving)

    def live(self) -> dict[str, LiveEngine]:
        figures = {}
        for roles in self._roles.values():
            if not (standing := roles.keeper.standing()):
                continue
            active = standing.snapshot.running(standing.snapshot.record.active)
            for engine, heard in self._around.agents.engines(standing.snapshot.record).items():
                state = standing.snapshot.usable(engine)
                lag = (
                    max(0, active.position - state.position)
                    if active and state and state.history == active.history
                    else None
                )
                age_s = (
                    self._around.clock.now()
                    - heard.at
                    + (heard.report.probe.age_s if heard.report.probe else 0)
                )
                figures[engine] = LiveEngine(round(age_s, 2), state.position if state else None, lag)
        return figures

    async def switch_over(self, subdomain: str, target: str | None) -> Accepted:
        record = (await self._of(subdomain).keeper.switch_over(target)).record
        assert record.handover is not None
        return Accepted(record.revision, record.handover)

    async def fail_over(
        self, subdomain: str, target: str | None, accept_loss: bool, site_down: bool
    ) -> Accepted:
        record = (await self._of(subdomain).keeper.fail_over(target, accept_loss, site_down)).record
        return Accepted(record.revision, record.active.engine)

    async def reseed(self, subdomain: str, engine: str) -> list[str]:
        await self._of(subdomain).health.reseed(engine)
        return [engine]

    async def retry(self, subdomain: str, engine: str | None, dataset: str | None) -> list[str]:
        roles = self._of(subdomain)
        engines = await roles.health.retry(engine) if dataset is None else []
        datasets = await roles.datasets.retry(dataset) if engine is None else []
        launch = engine is None and dataset is None and self._around.queue.retry(subdomain)
        return [*engines, *(f"{subdomain}/{name}" for name in datasets), *([subdomain] if launch else [])]

    def queue(self) -> list[QueueEntry]:
        return self._around.queue.entries()

    def _of(self, subdomain: str) -> _Roles:
        if subdomain not in self._roles:
            raise Refused(f"there is no sub-domain {subdomain!r}")
        return self._roles[subdomain]

    async def _pass_on_news(self) -> None:
        async for name in self._around.agents.changes():
            for each in list(self._roles) if name is None else [name]:
                if roles := self._roles.get(each):
                    roles.wake()

    async def _pass_on_advice(self) -> None:
        async for name in self._around.queue.changes():
            if roles := self._roles.get(name):
                roles.operator.wake()

    async def _pass_on_dataset_news(self) -> None:
        async for news in self._around.agents.dataset_news():
            if roles := self._roles.get(news.subdomain):
                roles.datasets.look_again(news.dataset)

    async def _reconcile(self, name: str) -> None:
        subdomains = self._around.subdomains
        subdomain, roles = subdomains.get(name), self._roles.get(name)
        if roles and (subdomain is None or subdomain.metadata.uid != roles.uid):
            await self._stop(name)
            roles = None
        if subdomain is None:
            return
        held = names.FINALIZER in subdomain.metadata.finalizers
        if roles and roles.operator.finished:
            await self._stop(name)
            self._around.events.normal(ROLE, SUBDOMAIN, subdomain, "RolesStopped", "its roles have stopped")
            await subdomains.patch(name, holding(subdomain, False))
        elif roles:
            roles.wake()
        elif held:
            self._start(name, subdomain.metadata.uid)
        elif not subdomain.deleting:
            await subdomains.patch(name, holding(subdomain, True))

    def _start(self, name: str, uid: str) -> None:
        keeper = self._availability.keeper(name)
        health = self._availability.health_checker(name, keeper)
        datasets = self._datasets.operators(name)
        operator = SubdomainOperator(
            name, keeper, health, datasets, self._around, lambda: self._queue.add(name)
        )
        self._roles[name] = _Roles(uid, keeper, health, datasets, operator)
        self._supervisor.start(f"health-checker-{name}", health.run)
        self._supervisor.start(f"keeper-{name}", keeper.run)
        self._supervisor.start(f"{OPERATOR}-{name}", operator.run)

    async def _stop(self, name: str) -> None:
        roles = self._roles.pop(name)
        try:
            await self._supervisor.stop(f"{OPERATOR}-{name}", f"health-checker-{name}", f"keeper-{name}")
        finally:
            await roles.datasets.stop()

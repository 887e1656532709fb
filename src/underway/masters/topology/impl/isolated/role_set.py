"""This module runs each role of a sub-domain in a Deployment. The masters relay messages between them."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import msgspec

from underway.api import SUBDOMAIN, Subdomain, names
from underway.availability import HEALTH_CHECKER, Standing
from underway.core import Refused
from underway.core.isolation import Channel, Owner, RoleLocks, RoleWorkloads
from underway.masters.topology.commands import Answer, Command, RetryDatasets
from underway.masters.topology.impl.isolated.messages import AgentsView, Relay, RoleInput, RoleStatus
from underway.masters.topology.impl.subdomain_operator import ROLE as OPERATOR
from underway.masters.topology.impl.subdomain_operator import Dependencies

DATASET_OPERATOR = "dataset-operator"


def lock_name(role: str, subdomain: str, dataset: str | None = None) -> str:
    """Return the name of a role's lock, which is also the name of its Deployment.

    A dataset may be called `subdomain`, and must not get the subdomain-operator's name.
    """
    own = names.dataset_operator(dataset) if dataset else role
    return f"{own}-{subdomain}" if role == OPERATOR or own != OPERATOR else f"{dataset}-{role}-{subdomain}"


class IsolatedRoleSet:
    def __init__(
        self,
        name: str,
        deps: Dependencies,
        locks: RoleLocks,
        workloads: RoleWorkloads,
        on_news: Callable[[], None],
    ) -> None:
        self._name = name
        self._deps = deps
        self._locks = locks
        self._workloads = workloads
        self._on_news = on_news
        self._news: Counter[str] = Counter()
        self._failure_told: tuple[int, str, str] | None = None
        self._operator = self._lock(lock_name(OPERATOR, name), self._for_operator, self._hear_operator)
        self._health = self._lock(
            lock_name(HEALTH_CHECKER, name), self._for_health_checker, self._operator.wake
        )
        self._datasets: dict[str, Channel[RoleStatus]] = {}
        self.present = self.finished = False

    def _lock(
        self, name: str, given: Callable[[], RoleInput], on_status: Callable[[], None] = lambda: None
    ) -> Channel[RoleStatus]:
        channel = Channel(name, RoleStatus, on_status, given, Relay, self._relay)
        self._locks.offer(name, channel)
        return channel

    def standing(self) -> Standing | None:
        return self._operator.theirs.standing

    def wake(self) -> None:
        self._operator.wake()

    def nudge(self) -> None:
        """Send the reports on, since the roles have no other source and would take theirs to be stale."""
        self.wake()

    def look_again(self, dataset: str) -> None:
        if channel := self._datasets.get(dataset):
            self._news[dataset] += 1
            channel.wake()

    async def tend(self, subdomain: Subdomain) -> None:
        name = self._name
        datasets = subdomain.spec.datasets.keys() | {each.name for each in subdomain.status.datasets}
        for dataset in self._datasets.keys() - datasets:
            del self._datasets[dataset]
            await self._locks.withdraw(lock_name(DATASET_OPERATOR, name, dataset))
        # Failover depends on the subdomain-operator, so a second replica waits for its lock.
        wanted: dict[str, tuple[int, Sequence[str]]] = {
            lock_name(OPERATOR, name): (2, [OPERATOR, name]),
            lock_name(HEALTH_CHECKER, name): (1, [HEALTH_CHECKER, name]),
        }
        for dataset in sorted(datasets):
            wanted[lock := lock_name(DATASET_OPERATOR, name, dataset)] = 1, [DATASET_OPERATOR, name, dataset]
            if dataset not in self._datasets:
                self._datasets[dataset] = self._lock(lock, partial(self._for_dataset, dataset))
        await self._workloads.match(Owner(name, SUBDOMAIN.reference(subdomain)), wanted)

    async def ask(self, command: Command[Answer]) -> Answer:
        if isinstance(command, RetryDatasets):
            return cast(Answer, await self._retry_datasets(command.dataset))
        channel = self._operator if command.addressee == "operator" else self._health
        return cast(Answer, await channel.ask(command, command.answer))

    async def _retry_datasets(self, dataset: str | None) -> list[str]:
        """Ask each dataset's operator in turn, since each has a process of its own."""
        if dataset is not None and dataset not in self._datasets:
            known = ", ".join(self._datasets) or "none"
            raise Refused(f"{self._name} has no dataset {dataset!r}; it has {known}")
        chosen = [
            (name, channel) for name, channel in sorted(self._datasets.items()) if dataset in (None, name)
        ]
        return [name for name, channel in chosen if await channel.ask(RetryDatasets(None), list[str])]

    async def stop(self) -> None:
        """Withdraw the roles' locks. Their Deployments stay, since the next leader wants them too."""
        locks = [lock_name(role, self._name) for role in (OPERATOR, HEALTH_CHECKER)]
        await self._locks.withdraw(
            *locks, *(lock_name(DATASET_OPERATOR, self._name, each) for each in self._datasets)
        )
        self._deps.launches.want(self._name, None)

    def _hear_operator(self) -> None:
        status = self._operator.theirs
        if status.failed_launch and status.failed_launch != self._failure_told:
            self._deps.launches.failed(self._name, *status.failed_launch[1:])
        self._failure_told = status.failed_launch
        self._deps.launches.want(self._name, status.demand[1])
        now = self._operator.present, self.finished or status.finished
        if now != (self.present, self.finished):
            self.present, self.finished = now
            self._on_news()

    def _for_operator(self) -> RoleInput:
        number, demand = self._operator.theirs.demand
        return RoleInput(
            agents=self._view(),
            finding=self._health.theirs.finding,
            advice=(number, self._deps.launches.want(self._name, demand)),
        )

    def _for_health_checker(self) -> RoleInput:
        return RoleInput(agents=self._view(), standing=self._operator.theirs.standing)

    def _for_dataset(self, dataset: str) -> RoleInput:
        agents = dataclasses.replace(self._view(), now=0.0, heard=[])
        return RoleInput(agents=agents, engines=self._operator.theirs.engines, news=self._news[dataset])

    def _view(self) -> AgentsView:
        agents = self._deps.agents
        return AgentsView(
            now=self._deps.clock.now(),
            connections=dict(agents.connections()),
            abouts={each: about for each in agents.connections() if (about := agents.about(each))},
            members=list(agents.members()),
            fates={each: agents.fate(each) for each in (names.HUB, *agents.members())},
            unheard=set(agents.unheard()),
            heard=list(agents.reports(self._name)),
        )

    async def _relay(self, relay: Relay) -> msgspec.Raw | None:
        if relay.answered:
            return await self._deps.agents.ask(relay.cluster, relay.call, msgspec.Raw)
        await self._deps.agents.call(relay.cluster, relay.call)
        return None

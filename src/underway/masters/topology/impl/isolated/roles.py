"""This module wires each of a sub-domain's roles to run in a process of its own."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from underway.api import Subdomain
from underway.availability import UNCHECKED, AvailabilityModule
from underway.core import Clock, Mailbox, Supervisor
from underway.core.isolation import Channel
from underway.core.kube import Events, Store
from underway.datasets.operator import dataset_operators
from underway.drivers import Drivers
from underway.masters.topology.commands import AnyCommand
from underway.masters.topology.impl.credentials import KeptSecrets
from underway.masters.topology.impl.isolated.messages import RoleInput, RoleStatus
from underway.masters.topology.impl.isolated.relays import RelayedAgents, RelayedDatasets, RelayedLaunches
from underway.masters.topology.impl.subdomain_operator import ROLE, Dependencies, SubdomainOperator


@dataclass(frozen=True)
class RoleDependencies:
    name: str
    subdomains: Store[Subdomain]
    events: Events
    drivers: Drivers
    clock: Clock


def _to_masters(
    hear: Callable[[], None], say: Callable[[], RoleStatus], role: Callable[[], object]
) -> Channel[RoleInput]:
    return Channel("the masters", RoleInput, hear, say, AnyCommand, lambda command: command.perform(role()))


class OperatorRole:
    def __init__(self, deps: RoleDependencies, secrets: KeptSecrets) -> None:
        self._secrets = secrets
        self.channel = _to_masters(self._hear, self._say, lambda: self._operator)
        self._deps = deps
        self._agents = agents = RelayedAgents(self.channel, deps.clock)
        self._launches = RelayedLaunches(self.channel)
        self._datasets = RelayedDatasets()
        operator_deps = Dependencies(
            deps.subdomains, agents, self._launches, deps.drivers, secrets, deps.events, deps.clock
        )
        self._controller = operator_deps.availability.failover_controller(deps.name)
        self._operator = SubdomainOperator(
            deps.name,
            self._controller,
            lambda: self.channel.theirs.finding or UNCHECKED,
            self._datasets,
            operator_deps,
            self.channel.wake,
        )

    async def run(self) -> None:
        async with Supervisor() as actors:
            actors.start("credentials", self._secrets.run)
            actors.start("failover-controller", self._controller.run)
            actors.start(ROLE, self._operator.run)
            async for _ in self._deps.subdomains.changes():
                self._wake()

    def _hear(self) -> None:
        self._agents.refresh()
        self._wake()

    def _wake(self) -> None:
        self._controller.wake()
        self._operator.wake()

    def _say(self) -> RoleStatus:
        return RoleStatus(
            standing=self._controller.standing(),
            engines=self._datasets.engines,
            demand=self._launches.demand,
            failed_launch=self._launches.failure,
            finished=self._operator.finished,
        )


class HealthCheckerRole:
    def __init__(self, deps: RoleDependencies) -> None:
        self.channel = _to_masters(lambda: agents.refresh(), self._say, lambda: self._checker)
        agents: RelayedAgents = RelayedAgents(self.channel, deps.clock)
        module = AvailabilityModule(deps.subdomains, agents, deps.drivers, deps.events, deps.clock)
        self._checker = module.health_checker(deps.name, lambda: self.channel.theirs.standing)

    async def run(self) -> None:
        await self._checker.run()

    def _say(self) -> RoleStatus:
        return RoleStatus(finding=self._checker.finding())


class DatasetRole:
    def __init__(self, deps: RoleDependencies, dataset: str) -> None:
        self.channel = _to_masters(self._hear, RoleStatus, lambda: self._operators)
        self._deps = deps
        self._dataset = dataset
        self._agents = RelayedAgents(self.channel, deps.clock)
        self._operators = dataset_operators(
            deps.name, deps.subdomains, self._agents, deps.events, deps.clock, dataset
        )
        self._mailbox = Mailbox(dataset)
        self._news = 0

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._mailbox.serve(self._turn))
                async for _ in self._deps.subdomains.changes():
                    self._mailbox.wake()
        finally:
            await self._operators.stop()

    def _hear(self) -> None:
        self._agents.refresh()
        self._mailbox.wake()

    async def _turn(self) -> None:
        given, subdomain = self.channel.theirs, self._deps.subdomains.get(self._deps.name)
        if given.engines and subdomain:
            await self._operators.follow(subdomain, given.engines)
            if given.news != self._news:
                self._news = given.news
                self._operators.look_again(self._dataset)

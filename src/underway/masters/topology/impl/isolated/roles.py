"""Wires each of a sub-domain's roles in a process of its own."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from underway.api import Subdomain
from underway.availability import UNCHECKED, AvailabilityModule
from underway.core import Clock, Mailbox, Supervisor
from underway.core.isolation import End
from underway.core.kube import Events, Store
from underway.datasets.operator import DatasetsModule
from underway.drivers import Drivers
from underway.masters.topology.commands import AnyCommand
from underway.masters.topology.impl.credentials import KeptSecrets
from underway.masters.topology.impl.isolated.messages import Given, Said
from underway.masters.topology.impl.isolated.stand_ins import RelayedAgents, RelayedDatasets, RelayedLaunches
from underway.masters.topology.impl.publisher import StatusPublisher
from underway.masters.topology.impl.subdomain_operator import ROLE, SubdomainOperator, Surroundings
from underway.masters.topology.impl.update_turn import update_turnstile


@dataclass(frozen=True)
class Kit:
    name: str
    subdomains: Store[Subdomain]
    events: Events
    drivers: Drivers
    clock: Clock
    version: str


def _to_masters(hear: Callable[[], None], say: Callable[[], Said], role: Callable[[], object]) -> End[Given]:
    return End("the masters", Given, hear, say, AnyCommand, lambda command: command.perform(role()))


class OperatorRole:
    def __init__(self, kit: Kit, secrets: KeptSecrets) -> None:
        self._secrets = secrets
        self.end = _to_masters(self._hear, self._say, lambda: self._operator)
        self._kit = kit
        self._agents = agents = RelayedAgents(self.end, kit.clock)
        self._launches = RelayedLaunches(self.end)
        self._datasets = RelayedDatasets()
        self._keeper = AvailabilityModule(kit.subdomains, agents, kit.drivers, kit.events, kit.clock).keeper(
            kit.name
        )
        around = Surroundings(
            kit.subdomains,
            agents,
            self._launches,
            kit.drivers,
            secrets,
            StatusPublisher(kit.subdomains, kit.events, kit.clock),
            kit.events,
            kit.clock,
            kit.version,
            update_turnstile(kit.clock),
        )
        self._operator = SubdomainOperator(
            kit.name,
            self._keeper,
            lambda: (self.end.theirs and self.end.theirs.finding) or UNCHECKED,
            self._datasets,
            around,
            self.end.wake,
        )

    async def run(self) -> None:
        async with Supervisor() as actors:
            actors.start("credentials", self._secrets.run)
            actors.start("keeper", self._keeper.run)
            actors.start(ROLE, self._operator.run)
            async for _ in self._kit.subdomains.changes():
                self._wake()

    def _hear(self) -> None:
        self._agents.refresh()
        self._wake()

    def _wake(self) -> None:
        self._keeper.wake()
        self._operator.wake()

    def _say(self) -> Said:
        return Said(
            standing=self._keeper.standing(),
            engines=self._datasets.engines,
            demand=self._launches.demand,
            failed_launch=self._launches.failure,
            finished=self._operator.finished,
        )


class HealthCheckerRole:
    def __init__(self, kit: Kit) -> None:
        self.end = _to_masters(lambda: agents.refresh(), self._say, lambda: self._checker)
        agents: RelayedAgents = RelayedAgents(self.end, kit.clock)
        module = AvailabilityModule(kit.subdomains, agents, kit.drivers, kit.events, kit.clock)
        self._checker = module.health_checker(
            kit.name, lambda: self.end.theirs.standing if self.end.theirs else None
        )

    async def run(self) -> None:
        await self._checker.run()

    def _say(self) -> Said:
        return Said(finding=self._checker.finding())


class DatasetRole:
    def __init__(self, kit: Kit, dataset: str) -> None:
        self.end = _to_masters(self._hear, Said, lambda: self._operators)
        self._kit = kit
        self._dataset = dataset
        self._agents = RelayedAgents(self.end, kit.clock)
        self._operators = DatasetsModule(kit.subdomains, self._agents, kit.events, kit.clock).operators(
            kit.name, dataset
        )
        self._mailbox = Mailbox(dataset)
        self._news = 0

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._mailbox.serve(self._turn))
                async for _ in self._kit.subdomains.changes():
                    self._mailbox.wake()
        finally:
            await self._operators.stop()

    def _hear(self) -> None:
        self._agents.refresh()
        self._mailbox.wake()

    async def _turn(self) -> None:
        given, subdomain = self.end.theirs, self._kit.subdomains.get(self._kit.name)
        if given and given.engines and subdomain:
            await self._operators.follow(subdomain, given.engines)
            if given.news != self._news:
                self._news = given.news
                self._operators.look_again(self._dataset)

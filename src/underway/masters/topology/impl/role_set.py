"""This module defines the resource operator's view of a sub-domain's roles, and their compact layout.

In that layout, the roles run as actors inside the masters.
"""

from collections.abc import Callable
from typing import Protocol

from underway.api import Subdomain
from underway.availability import AvailabilityModule, Standing
from underway.core import Supervisor
from underway.datasets.operator import DatasetsModule
from underway.masters.topology.commands import Answer, Command
from underway.masters.topology.impl.subdomain_operator import ROLE, Dependencies, SubdomainOperator


class RoleSet(Protocol):
    @property
    def finished(self) -> bool:
        """Return whether the sub-domain has been taken down."""

    @property
    def present(self) -> bool:
        """Return whether the sub-domain's subdomain-operator is running."""

    def standing(self) -> Standing | None: ...

    def wake(self) -> None: ...

    def nudge(self) -> None:
        """Tell the roles that an engine has been reported again, with no change but its position."""

    def look_again(self, dataset: str) -> None: ...

    async def tend(self, subdomain: Subdomain) -> None:
        """Run the roles that the sub-domain needs now."""

    async def ask(self, command: Command[Answer]) -> Answer: ...

    async def stop(self) -> None: ...


class CompactRoleSet:
    present = True

    def __init__(
        self,
        name: str,
        deps: Dependencies,
        availability: AvailabilityModule,
        datasets: DatasetsModule,
        on_finished: Callable[[], None],
    ) -> None:
        self._controller = availability.failover_controller(name, self._stir)
        self._health = availability.health_checker(name, self._controller.standing, self._stir)
        self._datasets = datasets.operators(name)
        self._operator = SubdomainOperator(
            name, self._controller, self._health.finding, self._datasets, deps, on_finished
        )
        self._actors = {
            f"health-checker-{name}": self._health.run,
            f"failover-controller-{name}": self._controller.run,
            f"{ROLE}-{name}": self._operator.run,
        }
        self._supervisor = Supervisor()
        for actor, run in self._actors.items():
            self._supervisor.start(actor, run)

    @property
    def finished(self) -> bool:
        return self._operator.finished

    def standing(self) -> Standing | None:
        return self._controller.standing()

    def wake(self) -> None:
        self._controller.wake()
        self._operator.wake()

    def nudge(self) -> None:
        self._controller.nudge()

    def _stir(self) -> None:
        self._operator.wake()

    def look_again(self, dataset: str) -> None:
        self._datasets.look_again(dataset)

    async def tend(self, subdomain: Subdomain) -> None:
        """Do nothing, since the subdomain-operator starts the datasets' operators itself."""

    async def ask(self, command: Command[Answer]) -> Answer:
        roles = {"operator": self._operator, "health": self._health, "datasets": self._datasets}
        return await command.perform(roles[command.addressee])

    async def stop(self) -> None:
        try:
            await self._supervisor.stop(*self._actors)
        finally:
            await self._datasets.stop()

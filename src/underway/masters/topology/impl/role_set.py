"""This module defines the resource operator's view of a sub-domain's roles, and their compact layout.

In that layout, the roles run as actors inside the masters.
"""

from collections.abc import Callable
from typing import Protocol

from underway.api import Subdomain
from underway.availability import Standing
from underway.core import Supervisor
from underway.datasets.operator import dataset_operators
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

    def __init__(self, name: str, deps: Dependencies, on_finished: Callable[[], None]) -> None:
        self._controller = deps.availability.failover_controller(name, self._wake_operator)
        self._health = deps.availability.health_checker(name, self._controller.standing, self._wake_operator)
        self._datasets = dataset_operators(name, deps.subdomains, deps.agents, deps.events, deps.clock)
        self._operator = SubdomainOperator(
            name, self._controller, self._health.finding, self._datasets, deps, on_finished
        )
        self._supervisor = Supervisor()
        self._supervisor.start(f"health-checker-{name}", self._health.run)
        self._supervisor.start(f"failover-controller-{name}", self._controller.run)
        self._supervisor.start(f"{ROLE}-{name}", self._operator.run)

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

    def _wake_operator(self) -> None:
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
            await self._supervisor.stop_all()
        finally:
            await self._datasets.stop()

"""This module defines what the masters may ask of a sub-domain's failover controller and health checker."""

from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from underway.api import Finding, Stages, Wait
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit


@dataclass(frozen=True)
class Standing:
    snapshot: Snapshot
    waiting: Wait | None
    """This is what keeps the engines from being as the record wants them."""
    timed: tuple[int, Stages] | None
    """This is the last change of active that this leader saw whole, with the epoch that the change began."""


class Outcome(Struct, frozen=True):
    """This is the outcome of a failover that was forced without the hub."""

    active: str
    epoch: int
    serving: bool


class FailoverController(Protocol):
    """The controller maintains one sub-domain's record, and keeps the engines and routes true to it."""

    def standing(self) -> Standing | None:
        """Return the sub-domain's standing, or None until it has a record."""

    def wake(self) -> None:
        """Tell the controller that there is news of the sub-domain."""

    def nudge(self) -> None:
        """Tell the controller that time has passed, and positions may have moved. At rest, that can wait."""

    async def amend(self, change: Commit) -> None:
        """Swap the record, provided that `change` was decided on the present one."""

    async def switch_over(self, target: str | None) -> Commit:
        """Record a person's request. It is carried out afterwards."""

    async def fail_over(self, target: str | None, accept_loss: bool, site_down: bool) -> Commit: ...

    async def run(self) -> None: ...


class HealthChecker(Protocol):
    def finding(self) -> Finding:
        """Return the sub-domain's Healthy condition."""

    async def reseed(self, engine: str) -> None: ...

    async def retry(self, engine: str | None) -> list[str]:
        """Renew the budget of that engine, or of all. Restart those that are down, and return their names."""

    async def run(self) -> None: ...

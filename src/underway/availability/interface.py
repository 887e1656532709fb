"""What the rest of the masters may ask of a sub-domain's failover controller and health checker."""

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
    """What keeps the engines from being as the record wants them."""
    timed: tuple[int, Stages] | None
    """The last change of active that this leader saw whole, with the epoch that it began."""


class Outcome(Struct, frozen=True):
    """Of a failover that was forced without the hub."""

    active: str
    epoch: int
    serving: bool


class FailoverController(Protocol):
    """Keeps one sub-domain's record, and its engines and routes true to it."""

    def standing(self) -> Standing | None:
        """None until the sub-domain has a record."""

    def wake(self) -> None:
        """There is news of the sub-domain."""

    def nudge(self) -> None:
        """Time has passed, and positions may have moved. At rest, that can wait."""

    async def amend(self, change: Commit) -> None:
        """Swap the record, provided that `change` was decided on the present one."""

    async def switch_over(self, target: str | None) -> Commit:
        """Record a person's request. It is carried out afterwards."""

    async def fail_over(self, target: str | None, accept_loss: bool, site_down: bool) -> Commit: ...

    async def run(self) -> None: ...


class HealthChecker(Protocol):
    def finding(self) -> Finding:
        """The sub-domain's Healthy condition."""

    async def reseed(self, engine: str) -> None: ...

    async def retry(self, engine: str | None) -> list[str]:
        """Renew the budget of that engine, or of all, and restart those that are down. Returns them."""

    async def run(self) -> None: ...

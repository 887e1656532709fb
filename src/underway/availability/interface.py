"""What the rest of the masters may ask of a sub-domain's keeper."""

from dataclasses import dataclass
from typing import Protocol

from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Wait


@dataclass(frozen=True)
class Standing:
    snapshot: Snapshot
    waiting: Wait | None
    """What keeps the engines from being as the record wants them."""


class Keeper(Protocol):
    """Keeps one sub-domain's record, and its engines and routes true to it."""

    def standing(self) -> Standing | None:
        """None until the sub-domain has a record."""

    def wake(self) -> None:
        """There is news of the sub-domain."""

    async def amend(self, change: Commit) -> None:
        """Swap the record, provided that `change` was decided on the present one."""

    async def switch_over(self, target: str | None) -> Commit:
        """Record a person's request. It is carried out afterwards."""

    async def fail_over(self, target: str, accept_loss: bool) -> Commit: ...

    async def run(self) -> None: ...

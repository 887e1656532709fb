"""What each kind of engine does for its datasets."""

from collections.abc import Sequence
from typing import Protocol

from underway.drivers.capabilities.ledger import Ledger, Loaded
from underway.drivers.capabilities.table import Summary, Table


class Store(Protocol):
    def marks(self, names: Sequence[str]) -> dict[str, Loaded]:
        """Without those whose rows have gone. `Unavailable` while one of them is about to change."""

    def is_edited(self, name: str, loaded: Loaded) -> bool:
        """Whether the rows have changed since their load. False where that cannot be told in good time."""

    def mark(self, name: str, loaded: Loaded) -> None:
        """Record a load that someone else did."""

    def ledger(self, name: str) -> Ledger:
        """Waits for a load that is landing. Refuses if something that is no dataset has the name."""

    def stage(self, name: str, table: Table) -> Summary:
        """Copy the rows to where no reader looks."""

    def publish(self, name: str, table: Table, loaded: Loaded) -> None:
        """Check the ledger again, and make the staged rows and their mark visible in one step."""

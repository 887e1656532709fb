"""This module defines what each kind of engine does for its datasets."""

from collections.abc import Sequence
from typing import Protocol

from underway.drivers.capabilities.ledger import Ledger, Loaded
from underway.drivers.capabilities.table import Summary, Table


class Store(Protocol):
    def marks(self, names: Sequence[str]) -> dict[str, Loaded]:
        """Return the marks of the datasets that still have their rows.

        Raise `Unavailable` while one of the marks is about to change.
        """

    def is_edited(self, name: str, loaded: Loaded) -> bool:
        """Tell whether the rows have changed since their load. Return False if finding out takes too long."""

    def mark(self, name: str, loaded: Loaded) -> None:
        """Record a load that someone else did."""

    def ledger(self, name: str) -> Ledger:
        """Return the ledger, after any load that is being committed.

        Refuse if something that is no dataset has the name.
        """

    def stage(self, name: str, table: Table) -> Summary:
        """Copy the rows to where no reader looks."""

    def publish(self, name: str, table: Table, loaded: Loaded) -> None:
        """Check the ledger again, and make the staged rows and their mark visible in one step."""

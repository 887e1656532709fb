"""This module defines what each kind of engine does for its datasets, and how it is given their rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from underway.api.table import ColumnType
from underway.drivers.capabilities.ledger import Ledger, Loaded

Cells = Sequence[Sequence[str]]
"""Cells are some rows, column by column.

A number is plain: digits, perhaps a minus, perhaps a decimal point. In an optional column, a missing number
is empty.
"""


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    optional: bool = False


@dataclass(frozen=True)
class Summary:
    rows: int
    checksum: str
    """The checksum covers the content. The file's form and the order of rows and columns do not count."""


class Table(Protocol):
    @property
    def columns(self) -> Sequence[Column]: ...

    @property
    def key(self) -> Sequence[int]:
        """The key is given as the indexes of its columns."""

    def read(self, take: Callable[[Cells], None]) -> Summary:
        """Hand the rows to `take` in batches. They are known to be good only once this method returns."""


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

"""A loader is given its rows in this form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from underway.api.table import ColumnType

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

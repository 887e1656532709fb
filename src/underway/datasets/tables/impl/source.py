"""This module defines what each format's reader gives: names, and cells that are still as written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

MAX_LINE = 1 << 20
MAX_CELL = 1 << 17
"""This is also the limit of Python's CSV reader."""
ROW_NAME = "row_name"
"""A first column that the file leaves unnamed gets this name."""


class JsonNumber(str):
    """This is a JSON number as written. Unlike one in a string, it leaves no doubt about its decimal mark."""

    __slots__ = ()


class Quoted(str):
    """This cell stood in quotes, and so is meant exactly. A cell is marked only where that matters."""

    __slots__ = ()


@dataclass(frozen=True)
class Batch:
    columns: list[Sequence[str]]
    lines: Sequence[int]
    """Each row starts on the line that is given here."""


class Source(Protocol):
    names: Sequence[str]
    header_line: int
    skipped_columns: int
    """This counts the empty columns left of the table."""
    favours_point: bool
    """This is true if 1.234 has a decimal point, unless something in the file says otherwise."""
    from_a_sheet: bool
    """This is true if there can be totals, footers and the like among the rows."""
    has_row_names: bool
    """This is true if the file leaves the first column unnamed."""
    notes: list[str]

    def batches(self) -> Iterator[Batch]:
        """Yield batches of at least one row each. Cells outside quotes are trimmed."""

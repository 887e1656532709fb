"""What the reader of each format gives: names, and cells that are still as they were written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

MAX_LINE = 1 << 20
MAX_CELL = 1 << 17
"""It is also the limit of Python's CSV reader."""
ROW_NAME = "row_name"
"""For a first column that the file leaves unnamed."""


class JsonNumber(str):
    """As it was written. Unlike a number in a string, it leaves no doubt about its decimal mark."""

    __slots__ = ()


class Quoted(str):
    """A cell that stood in quotes, and so is meant exactly. It is marked only where that matters."""

    __slots__ = ()


@dataclass(frozen=True)
class Batch:
    columns: list[Sequence[str]]
    lines: Sequence[int]
    """Where each row starts."""


class Source(Protocol):
    names: Sequence[str]
    header_line: int
    skipped_columns: int
    """Empty ones, left of the table."""
    favours_point: bool
    """Whether 1.234 has a decimal point, unless something in the file says otherwise."""
    from_a_sheet: bool
    """Whether there can be totals, footers and the like among the rows."""
    has_row_names: bool
    """Whether the first column is one that the file leaves unnamed."""
    notes: list[str]

    def batches(self) -> Iterator[Batch]:
        """Cells outside quotes are trimmed, and there is at least one row in each."""

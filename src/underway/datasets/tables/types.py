"""What a table is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from underway.api.table import ColumnType

Cells = Sequence[Sequence[str]]
"""Some rows, column by column. A number is plain: digits, perhaps a minus, perhaps a decimal point.

In an optional column, a missing number is empty.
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
    """Of the content. The file's form and the order of its rows and columns do not count."""

"""A data file, as checked rows."""

import csv
import hashlib
from collections.abc import Callable
from pathlib import Path

from underway.api.table import TableSettings
from underway.tables.types import Cells, Column, Summary


class Table:
    def __init__(self, file: Path, settings: TableSettings) -> None:
        with file.open(encoding="utf-8-sig", newline="") as text:
            names, *self._rows = csv.reader(text)
        self.columns = tuple(Column(name, settings.columns.get(name, "text")) for name in names)
        self.key = tuple(map(names.index, settings.key))

    def read(self, take: Callable[[Cells], None] = lambda _: None) -> Summary:
        take(list(zip(*self._rows, strict=True)))
        return Summary(len(self._rows), hashlib.sha256(repr(self._rows).encode()).hexdigest())


def open_table(file: Path, settings: TableSettings) -> Table:
    return Table(file, settings)

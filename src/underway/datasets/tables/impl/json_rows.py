"""This module reads rows from JSON."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from underway.api.table import MAX_COLUMNS, TableSettings
from underway.core import Refused
from underway.datasets.tables.impl.json_layout import find_json_layout, rows_in
from underway.datasets.tables.impl.json_values import JsonValues, Members
from underway.datasets.tables.impl.names import declared, loose, plain
from underway.datasets.tables.impl.problems import problem, shown
from underway.datasets.tables.impl.source import MAX_CELL, ROW_NAME, Batch, JsonNumber
from underway.datasets.tables.impl.text import Text

_BATCH_ROWS = 1000
_BATCH_CHARACTERS = 1 << 18
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class JsonRows:
    skipped_columns = 0
    favours_point = True
    from_a_sheet = False

    def __init__(self, text: Text, settings: TableSettings) -> None:
        self._text = text
        self._layout = layout = find_json_layout(JsonValues(text.chunks()))
        self.has_row_names = layout.keyed
        self.notes: list[str] = []
        if layout.wrapper is not None:
            self.notes.append(f"read the rows in {shown(layout.wrapper)}, and nothing beside them")
        self._indexes: dict[str, int] = {}
        self.header_line = 0
        # Many programs leave out what is null, so only the whole file tells the columns.
        names: dict[str, str] = {}
        for line, row in self._rows():
            self.header_line = self.header_line or line
            for name, _ in row:
                if name not in self._indexes:
                    if len(self._indexes) >= 2 * MAX_COLUMNS:
                        raise problem(f"there are more columns than the limit of {MAX_COLUMNS}", line)
                    names.setdefault(loose(name), _cell(name, name, line).strip())
                    self._indexes[name] = list(names).index(loose(name))
        if not names:
            raise Refused("the file has no rows")
        self.names: Sequence[str] = list(names.values())
        if layout.keyed:
            self._require_members_to_be_rows(settings)
            # A key that no row has can only mean the member's name.
            meant = len(settings.key) == 1 and loose(settings.key[0]) not in names
            self.names = [plain(settings.key[0]) if meant else ROW_NAME, *self.names[1:]]
            self.notes.append(f"each member is a row, and its name is loaded as {self.names[0]}")

    def batches(self) -> Iterator[Batch]:
        rows, lines, size = [], [], 0
        for line, members in self._rows():
            row = [""] * len(self.names)
            indexes = [self._indexes.get(name, -1) for name, _ in members]
            if -1 in indexes:
                raise problem("the file changed while it was read", line)
            for position, (index, (name, value)) in enumerate(zip(indexes, members, strict=True)):
                if indexes.index(index) != position:
                    raise problem(f"{shown(name)} is given twice in one row", line)
                row[index] = _cell(name, value, line)
            if "".join(row).strip():
                rows.append(row)
                lines.append(line)
                size += sum(map(len, row))
            if len(rows) >= _BATCH_ROWS or size > _BATCH_CHARACTERS:
                yield Batch(list(zip(*rows, strict=True)), lines)
                rows, lines, size = [], [], 0
        if rows:
            yield Batch(list(zip(*rows, strict=True)), lines)

    def _rows(self) -> Iterator[tuple[int, Members]]:
        return rows_in(JsonValues(self._text.chunks()), self._layout)

    def _require_members_to_be_rows(self, settings: TableSettings) -> None:
        """Refuse an object of objects that may hold columns, as pandas writes it, or several things."""
        columns, named = set(map(loose, self.names[1:])), declared(settings).keys()
        cure = "Write an array of flat objects, one per row"
        numbered, cells = "0" in columns and all(map(str.isdigit, columns)), 0
        members = 0
        for line, ((_, member), *row) in self._rows():
            cells, members = cells + len(row), members + 1
            if numbered or (loose(member) in named and loose(member) not in columns):
                raise problem(
                    f"{shown(member)} looks like a column, in a table that is written column by column."
                    f' {cure}, as pandas does with orient="records"',
                    line,
                )
        # A table has more rows than columns, as a rule. Where it seems not to, only a person can tell.
        if min(cells, members) <= len(columns) and not columns & named:
            raise problem(
                "the objects are no more than their names, so they could be rows or columns."
                f" {cure}, or name a column in the settings",
                self.header_line,
            )


def _cell(name: str, value: Any, line: int) -> str:
    if isinstance(value, str):
        if len(value) > MAX_CELL:
            raise problem(f"{shown(name)} is longer than the limit of {MAX_CELL:,} characters", line)
        if isinstance(value, JsonNumber):
            return value
        if _NOT_TEXT.search(value):
            raise problem(f"{shown(value)} holds a NUL or half a surrogate pair, which is not text", line)
        return value
    if isinstance(value, list):
        raise problem(
            f"{shown(name)} holds an array or object. Write an array of flat objects, one per row",
            line,
        )
    return "" if value is None else str(value).lower()

"""This module reads rows from JSON.

They are in an array or an object, either of which may be inside an object, or they stand one to a line.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from underway.api.table import MAX_COLUMNS, TableSettings
from underway.core import Refused
from underway.datasets.tables.impl.json_values import JsonValues, Members
from underway.datasets.tables.impl.names import declared, loose, plain
from underway.datasets.tables.impl.problems import problem, shown
from underway.datasets.tables.impl.source import MAX_CELL, ROW_NAME, Batch, JsonNumber
from underway.datasets.tables.impl.text import Text

_BATCH_ROWS = 1000
_BATCH_CHARACTERS = 1 << 18
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")

_ARRAY_OF_ROWS = re.compile(r"\[\s*[{[]")
_OBJECT_OF_ROWS = re.compile(r'\{\s*"(?:[^"\\]|\\.)*+"\s*:\s*\{')

_Rows = Iterator[tuple[int, Members]]


class JsonRows:
    skipped_columns = 0
    favours_point = True
    from_a_sheet = False

    def __init__(self, text: Text, settings: TableSettings) -> None:
        self._text = text
        self._layout = layout = _find_layout(JsonValues(text.chunks()))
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

    def _rows(self) -> _Rows:
        """Yield each row with its line. A row that is a member has that member's name first, as ROW_NAME."""
        values = JsonValues(self._text.chunks())
        if self._layout.wrapper is not None:
            yield from _wrapped(values, self._layout)
        elif self._layout.keyed:
            yield from _keyed(values)
        elif values.peek() == "[":
            yield from _array(values)
        else:
            while values.peek():
                yield _row(values)
        if values.peek():
            raise values.malformed("there is more after the rows")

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


@dataclass(frozen=True)
class _Layout:
    wrapper: str | None = None
    """This names the member that holds the rows, if the file is an object that has one."""
    keyed: bool = False
    """This is true if the rows are the members of an object."""


def _find_layout(values: JsonValues) -> _Layout:
    if values.peek() != "{":
        return _Layout()
    objects, others, wrapper = 0, 0, None
    for name in _members(values):
        if values.looking_at(_ARRAY_OF_ROWS):
            return _Layout(name)
        if values.looking_at(_OBJECT_OF_ROWS):
            wrapper = name
        if values.peek() == "{":
            objects += 1
        else:
            others += 1
        _skip(values)
    # A second object could be a row, which would be lost beside a wrapper.
    if objects == 1 and wrapper is not None:
        return _Layout(wrapper, keyed=True)
    return _Layout(keyed=objects > 0 and not others)


def _members(values: JsonValues) -> Iterator[str]:
    """Yield the names of an object's members. The caller takes each one's value."""
    for _ in values.items("{", "}"):
        if values.peek() != '"':
            raise values.malformed("expected a name in double quotes")
        name = values.value()
        values.expect(":")
        yield name


def _skip(values: JsonValues) -> None:
    """Skip a value. An object of rows is skipped row by row, since it may exceed the limit for one value."""
    for _ in _members(values) if values.looking_at(_OBJECT_OF_ROWS) else [""]:
        values.value()


def _wrapped(values: JsonValues, layout: _Layout) -> _Rows:
    start, rows = (_OBJECT_OF_ROWS, _keyed) if layout.keyed else (_ARRAY_OF_ROWS, _array)
    first = None
    for name in _members(values):
        if not values.looking_at(start):
            _skip(values)
        elif first is None:
            first = name
            yield from rows(values)
        else:
            raise problem(
                f"the rows could be in {shown(first)} or in {shown(name)}. Keep one", *values.place()
            )


def _keyed(values: JsonValues) -> _Rows:
    for name in _members(values):
        line, row = _row(values)
        yield line, Members([(ROW_NAME, name), *row])


def _array(values: JsonValues) -> _Rows:
    for _ in values.items("[", "]"):
        yield _row(values)


def _row(values: JsonValues) -> tuple[int, Members]:
    values.peek()
    line, column = values.place()
    if not isinstance(row := values.value(), Members):
        raise problem('each row must be an object, such as {"prefix": "0044", "rate": 0.02}', line, column)
    return line, row

"""JSON as a source of rows: an array of objects, such an array inside an object, or JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from underway.api.table import MAX_COLUMNS
from underway.core import Refused
from underway.tables.impl.json_values import JsonValues, Members
from underway.tables.impl.names import loose
from underway.tables.impl.problems import problem, shown
from underway.tables.impl.source import MAX_CELL, Batch, JsonNumber
from underway.tables.impl.text import Text

_BATCH_ROWS = 1000
_BATCH_CHARACTERS = 1 << 18
_ROWS = re.compile(r"\[\s*[{[]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class JsonRows:
    skipped_columns = 0
    favours_point = True
    from_a_sheet = False

    def __init__(self, text: Text) -> None:
        self._text = text
        self.notes: list[str] = []
        self._wrapper = self._find_wrapper()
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

    def _find_wrapper(self) -> str | None:
        """The member that holds the rows, if the file is an object that has one."""
        values = JsonValues(self._text.chunks())
        if values.peek() == "{":
            for name in _members(values):
                if values.looking_at(_ROWS):
                    self.notes.append(f"read the rows in {shown(name)}, and nothing beside them")
                    return name
                values.value()
        return None

    def _rows(self) -> Iterator[tuple[int, Members]]:
        values = JsonValues(self._text.chunks())
        if self._wrapper is not None:
            yield from _wrapped(values)
        elif values.peek() == "[":
            yield from _array(values)
        else:
            while values.peek():
                yield _row(values)
        if values.peek():
            raise values.malformed("there is more after the rows")


def _members(values: JsonValues) -> Iterator[str]:
    """The names of an object. The caller takes each one's value."""
    values.expect("{")
    more = not values.take("}")
    while more:
        if values.peek() != '"':
            raise values.malformed("expected a name in double quotes")
        name = values.value()
        values.expect(":")
        yield name
        if more := not values.take("}"):
            values.expect(",")


def _wrapped(values: JsonValues) -> Iterator[tuple[int, Members]]:
    first = None
    for name in _members(values):
        if not values.looking_at(_ROWS):
            values.value()
        elif first is None:
            first = name
            yield from _array(values)
        else:
            raise problem(
                f"the rows could be in {shown(first)} or in {shown(name)}. Keep one", *values.place()
            )


def _array(values: JsonValues) -> Iterator[tuple[int, Members]]:
    values.expect("[")
    more = not values.take("]")
    while more:
        yield _row(values)
        if more := not values.take("]"):
            values.expect(",")


def _row(values: JsonValues) -> tuple[int, Members]:
    values.peek()
    line, column = values.place()
    if not isinstance(row := values.value(), Members):
        raise problem('each row must be an object, such as {"prefix": "0044", "rate": 0.02}', line, column)
    return line, row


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

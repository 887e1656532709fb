"""This module finds the rows in JSON.

They are in an array or an object, either of which may be inside an object, or they stand one to a line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from underway.datasets.tables.impl.json_values import JsonValues, Members
from underway.datasets.tables.impl.problems import problem, shown
from underway.datasets.tables.impl.source import ROW_NAME

_ARRAY_OF_ROWS = re.compile(r"\[\s*[{[]")
_OBJECT_OF_ROWS = re.compile(r'\{\s*"(?:[^"\\]|\\.)*+"\s*:\s*\{')

_Rows = Iterator[tuple[int, Members]]


@dataclass(frozen=True)
class JsonLayout:
    wrapper: str | None = None
    """This names the member that holds the rows, if the file is an object that has one."""
    keyed: bool = False
    """This is true if the rows are the members of an object."""


def find_json_layout(values: JsonValues) -> JsonLayout:
    if values.peek() != "{":
        return JsonLayout()
    objects, others, wrapper = 0, 0, None
    for name in _members(values):
        if values.looking_at(_ARRAY_OF_ROWS):
            return JsonLayout(name)
        if values.looking_at(_OBJECT_OF_ROWS):
            wrapper = name
        if values.peek() == "{":
            objects += 1
        else:
            others += 1
        _skip(values)
    # A second object could be a row, which would be lost beside a wrapper.
    if objects == 1 and wrapper is not None:
        return JsonLayout(wrapper, keyed=True)
    return JsonLayout(keyed=objects > 0 and not others)


def rows_in(values: JsonValues, layout: JsonLayout) -> _Rows:
    """Yield each row with its line. A row that is a member has that member's name first, as ROW_NAME."""
    if layout.wrapper is not None:
        yield from _wrapped(values, layout)
    elif layout.keyed:
        yield from _keyed(values)
    elif values.peek() == "[":
        yield from _array(values)
    else:
        while values.peek():
            yield _row(values)
    if values.peek():
        raise values.malformed("there is more after the rows")


def _members(values: JsonValues) -> Iterator[str]:
    """Yield the names of an object's members. The caller takes each one's value."""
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


def _skip(values: JsonValues) -> None:
    """Skip a value. An object of rows is skipped row by row, since it may exceed the limit for one value."""
    for _ in _members(values) if values.looking_at(_OBJECT_OF_ROWS) else [""]:
        values.value()


def _wrapped(values: JsonValues, layout: JsonLayout) -> _Rows:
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

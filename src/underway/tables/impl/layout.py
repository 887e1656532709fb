"""Finds the delimiter and the header of a delimited file, from its first lines. It only decides."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from underway.api.table import MAX_HEADER_LINE, TableSettings
from underway.core import Refused
from underway.tables.impl.names import declared, loose
from underway.tables.impl.problems import problem, setting, shown
from underway.tables.impl.source import MAX_CELL

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
SAMPLE_LINES = MAX_HEADER_LINE + 200

_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_NUMERIC = re.compile(r"[-+$€£]? ?[.,]?[0-9][-0-9.,' /:]*[%€]?")
_SET_HEADER = f"set {setting('headerLine')}"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int
    title_lines: int


@dataclass(frozen=True)
class _Row:
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        return max(index for index, cell in enumerate(self.cells, 1) if cell)

    @property
    def has_numbers(self) -> bool:
        return any(map(_NUMERIC.fullmatch, self.cells))


@dataclass(frozen=True)
class _Reading:
    """The sample under one delimiter."""

    delimiter: str
    above: Sequence[_Row]
    header: _Row
    below: Sequence[_Row]
    names_found: int

    @property
    def merit(self) -> tuple[object, ...]:
        fitting = sum(row.extent <= len(self.header.cells) <= len(row.cells) for row in self.below)
        return (
            self.names_found,
            self.header.filled > 1 and not self.header.has_numbers,
            fitting / len(self.below) if self.below else 0,
            self.header.filled > 1,
            -self.header.line,
        )


def find_layout(lines: Sequence[str], settings: TableSettings) -> Layout:
    delimiters = list(DELIMITERS.values())
    if lines and (hint := _HINT.fullmatch(lines[0].strip(" "))):
        delimiters, lines = [hint[1]], ["", *lines[1:]]
        if hint[1] in '" ':
            raise problem(f"{shown(hint[1])} cannot separate cells. Save the file with commas", 1)
    if settings.delimiter != "auto":
        delimiters = [DELIMITERS[settings.delimiter]]
    names = declared(settings)
    readings = [
        reading for each in delimiters if (reading := _reading(lines, each, names, settings.header_line))
    ]
    # A row of nothing but delimiters is blank, whichever they are.
    if not readings or not any(line.strip(',;|\t "') for line in lines):
        if settings.header_line:
            raise problem(f"there is no header here. Correct {setting('headerLine')}", settings.header_line)
        raise Refused("the file is empty")
    best, *others = sorted(readings, key=lambda reading: reading.merit, reverse=True)
    if best.header.filled > 1 and others and others[0].merit == best.merit:
        raise problem(
            f"the cells could be separated by {shown(best.delimiter)} or by {shown(others[0].delimiter)}."
            f" Set {setting('delimiter')}",
            best.header.line,
        )
    if not settings.header_line:
        _require_no_data_above(best)
        if not best.names_found:
            _require_names(best)
        # In a column of numbers, a second header is refused anyway, and more exactly.
        if set(settings.columns.values()) <= {"text"}:
            _require_one_header(best)
    return Layout(best.delimiter, best.header.line, len(best.above))


def _reading(
    lines: Sequence[str], delimiter: str, names: Collection[str], header_line: int
) -> _Reading | None:
    rows = _rows(lines, delimiter, header_line or 1)
    if not rows or (header_line and rows[0].line != header_line):
        return None
    found = [len(set(map(loose, row.cells)).intersection(names)) for row in rows[:MAX_HEADER_LINE]]
    if header_line:
        index = 0
    elif max(found):
        # A title may happen to be a column's name, and so may a value.
        index = max(range(len(found)), key=lambda each: (found[each], rows[each].filled > 1, -each))
    else:
        index = _header_by_shape(rows)
    return _Reading(delimiter, rows[:index], rows[index], rows[index + 1 :], found[index])


def _rows(lines: Sequence[str], delimiter: str, first: int) -> list[_Row]:
    """Those that are not blank."""
    reader = csv.reader(
        (line + "\n" for line in lines[first - 1 :]), delimiter=delimiter, skipinitialspace=True
    )
    rows, line = [], first
    try:
        for cells in reader:
            if "".join(cells).strip():
                rows.append(_Row(line, [cell.strip() for cell in cells]))
            line = first + reader.line_num
    except csv.Error as error:
        if not rows:
            raise problem(f"a cell is longer than the limit of {MAX_CELL:,} characters", line) from error
    return rows


def _header_by_shape(rows: Sequence[_Row]) -> int:
    """The first row with several cells, unless it is narrower than a later one that is plainly the header."""
    several = [
        index
        for index, row in enumerate(rows[:MAX_HEADER_LINE])
        if row.filled > 1 and not (row.cells[0].startswith("# ") and index + 1 < len(rows))
    ]
    if not several:
        return 0
    extents = Counter(row.extent for row in rows if row.filled > 1)
    usual = max(extents, key=lambda extent: (extents[extent], extent))
    wide = next((index for index in several if rows[index].extent >= usual), several[0])
    after_a_gap = wide and rows[wide].line > rows[wide - 1].line + 1 and not rows[wide].has_numbers
    index = wide if after_a_gap or _heads_numbers(rows[wide], rows[wide + 1 :]) else several[0]
    # In a table of one column, a stray delimiter does not turn the rows above it into a title.
    alone = sum(row.filled == 1 and len(row.cells) == 1 for row in rows[index:])
    if index and (index == len(rows) - 1 or 2 * alone >= len(rows) - index):
        return 0
    return index


def _heads_numbers(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether it has only words, and one of them stands above a column of numbers."""
    if row.has_numbers:
        return False
    for index, cell in enumerate(row.cells):
        column = [each.cells[index] for each in below if index < len(each.cells) and each.cells[index]]
        if cell and column and all(map(_NUMERIC.fullmatch, column)):
            return True
    return False


def _require_no_data_above(reading: _Reading) -> None:
    """Sorting a sheet can move its header in among the rows."""
    header = reading.header
    alike = [
        row
        for row in reading.above
        if len(row.cells) == len(header.cells) and 2 * row.filled > header.filled and row.cells[0][:1] != "#"
    ]
    if alike and alike[-1].line == header.line - 1 and (alike[-1].has_numbers or len(alike) > 1):
        raise problem(
            f"{shown(reading.delimiter.join(alike[0].cells))} looks like data, above the header on line"
            f" {header.line}. Move the header up, or {_SET_HEADER}",
            alike[0].line,
        )


def _require_names(reading: _Reading) -> None:
    header = reading.header
    text = shown(reading.delimiter.join(header.cells))
    if header.has_numbers:
        raise problem(
            f"{text} looks like data, not like the columns' names. Add a header, or {_SET_HEADER}",
            header.line,
        )
    if all(cell[0] == cell[-1] == "'" for cell in header.cells if cell):
        raise problem(f'{text} is in single quotes. Cells can be quoted only with "', header.line)
    if header.filled == 1 and not re.fullmatch(r"[-\w]+", "".join(header.cells)):
        raise problem(
            f"found no comma, semicolon, tab or pipe between names in {text}."
            f" If this is the name of the only column, {_SET_HEADER}",
            header.line,
        )


def _require_one_header(reading: _Reading) -> None:
    header, below = reading.header, reading.below
    text = shown(reading.delimiter.join(header.cells))
    if len(below) < 2 or below[0].extent > len(header.cells) or below[0].has_numbers:
        return
    set_apart = not reading.names_found and below[0].line - header.line > below[1].line - below[0].line
    if set_apart or _heads_numbers(below[0], below[1:]):
        raise problem(
            f"the header could be this line, {text}, or line {below[0].line},"
            f" {shown(reading.delimiter.join(below[0].cells))}. Remove one, or {_SET_HEADER}",
            header.line,
        )

"""This module finds the delimiter and the header from a delimited file's first lines. It yields no rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from underway.api.table import MAX_HEADER_LINE, TableSettings
from underway.core import Refused
from underway.datasets.tables.impl.names import declared, loose, uncommented
from underway.datasets.tables.impl.periods import YEAR, could_be_data, names_periods
from underway.datasets.tables.impl.problems import problem, setting, shown
from underway.datasets.tables.impl.source import MAX_CELL

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
SAMPLE_LINES = MAX_HEADER_LINE + 200

_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_NUMERIC = re.compile(r"[-+$€£]? ?[.,]?[0-9][-0-9.,' /:]*[%€]?")
_DATE = re.compile(r"[0-9]{1,4}([-./])[0-9]{1,2}\1[0-9]{1,4}([ T][0-9:]+Z?)?|[0-9]{4}-[0-9]{2}")
_COMMA_NUMBER = re.compile(r"[-+]?[0-9][0-9. ]*(,[0-9]+)?")
_CAPTION = re.compile(r".*:|version|revision", re.IGNORECASE)
_CAPTION_OR_ITEM = re.compile(
    r"(valid|effective|created|updated|exported|generated|printed|gültig|valable|price ?list)\b.*"
    r"|date|datum|year|as of|stand|currency|prices|rates|tariffs|preisliste",
    re.IGNORECASE,
)
_TITLE_ROWS = 4
_SET_HEADER = f"set {setting('headerLine')}"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int
    title_lines: int
    of_periods: bool
    """This is true if the header's names look like numbers."""


@dataclass(frozen=True)
class _Row:
    line: int
    cells: Sequence[str]
    of_periods: bool = False
    """This is true if the cells that look like numbers are names, such as 2024 and 2025."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        return max(index for index, cell in enumerate(self.cells, 1) if cell)

    @property
    def has_numbers(self) -> bool:
        return not self.of_periods and any(map(_NUMERIC.fullmatch, self.cells))

    @property
    def has_amounts(self) -> bool:
        return any(_kind(cell) == "number" and not YEAR.fullmatch(cell) for cell in self.cells)

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    @property
    def is_caption(self) -> bool:
        """Return whether the row is a caption, such as `Valid from;2026-12-01`."""
        label = next(filter(None, self.cells))
        if _CAPTION.fullmatch(label):
            return True
        return (
            bool(_CAPTION_OR_ITEM.fullmatch(label))
            and not self.has_amounts
            and (self.filled <= 2 or "date" in map(_kind, self.cells))
        )

    @property
    def names(self) -> set[str]:
        return {loose(cell) for cell in (uncommented(self.cells[0]), *self.cells[1:]) if cell}


@dataclass(frozen=True)
class _Reading:
    """A _Reading is the sample as it reads under one delimiter."""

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
            _require_no_header_in_a_comment(best)
        # In a column of numbers, a second header is refused anyway, and more exactly.
        if set(settings.columns.values()) <= {"text"}:
            _require_one_header(best)
    return Layout(best.delimiter, best.header.line, len(best.above), best.header.of_periods)


def _reading(
    lines: Sequence[str], delimiter: str, names: Collection[str], header_line: int
) -> _Reading | None:
    rows = _with_periods_marked(_rows(lines, delimiter, header_line or 1))
    if not rows or (header_line and rows[0].line != header_line):
        return None
    found = [len(row.names.intersection(names)) for row in rows[:MAX_HEADER_LINE]]
    if header_line:
        index = 0
    elif max(found):
        # A title may happen to be a column's name, and so may a value.
        index = max(
            range(len(found)),
            key=lambda each: (found[each], rows[each].filled > 1, not rows[each].is_comment, -each),
        )
    else:
        index = _header_by_shape(rows)
        if index and _heads(rows[index - 1], rows[index:], delimiter):
            index -= 1
    return _Reading(delimiter, rows[:index], rows[index], rows[index + 1 :], found[index])


def _rows(lines: Sequence[str], delimiter: str, first: int) -> list[_Row]:
    """Return the rows that are not blank."""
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


def _with_periods_marked(rows: list[_Row]) -> list[_Row]:
    """Mark the row that is a header of years or dates, if there is one.

    Only a row that is wider than all above it, and that has data right below it, can be such a header.
    """
    widest = 0
    for index, (row, next_row) in enumerate(pairwise(rows[: MAX_HEADER_LINE + 1])):
        if row.filled > widest and next_row.has_numbers and names_periods(*_numbers(row, rows[index + 1 :])):
            return [*rows[:index], replace(row, of_periods=True), *rows[index + 1 :]]
        widest = max(widest, row.filled)
    return rows


def _numbers(row: _Row, below: Sequence[_Row]) -> tuple[list[str], list[str]]:
    """Return the row's numbers, and the cells below those, row by row."""
    numeric = [at for at, cell in enumerate(row.cells) if _NUMERIC.fullmatch(cell)]
    under = [each.cells[at] for each in below for at in numeric if at < len(each.cells)]
    return [row.cells[at] for at in numeric], under


def _header_by_shape(rows: Sequence[_Row]) -> int:
    """Pick the first row with several cells, unless a later and wider one is plainly the header."""
    several = [
        index
        for index, row in enumerate(rows[:MAX_HEADER_LINE])
        if row.filled > 1
        and not (
            index + 1 < len(rows) and (row.cells[0].startswith("# ") or (row.is_caption and row.has_numbers))
        )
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


def _heads(row: _Row, below: Sequence[_Row], delimiter: str) -> bool:
    """Return whether a row that passed for a title or comment is the header, since only data follows it."""
    if len(row.cells) == 1 and delimiter == ",":
        return not row.has_numbers and all(_COMMA_NUMBER.fullmatch(",".join(each.cells)) for each in below)
    if len(row.cells) == len(below[0].cells) == 2 and not row.cells[0]:
        # The table has one named column beside the rows' names.
        return not row.has_numbers and below[0].has_amounts
    return _may_be_commented_header(row, below[0]) and (
        below[0].has_numbers or _has_a_code(below[0], below[1:])
    )


def _may_be_commented_header(row: _Row, next_row: _Row) -> bool:
    return (
        uncommented(row.cells[0]) != row.cells[0]
        and len(row.cells) == len(next_row.cells)
        and not row.has_numbers
    )


def _has_a_code(row: _Row, others: Sequence[_Row]) -> bool:
    """Return whether the row starts as all the others do, with a code such as DE."""
    codes = [each.cells[0] for each in (row, *others)]
    return (
        bool(others)
        and all(map(str.isupper, codes))
        and len(set(map(len, codes))) == 1
        and len(codes[0]) < 4
        and codes[0] != "ID"
    )


def _heads_numbers(row: _Row, below: Sequence[_Row]) -> bool:
    """Return whether the row has only words, and one of them stands above a column of numbers."""
    if row.has_numbers:
        return False
    for index, cell in enumerate(row.cells):
        column = [each.cells[index] for each in below if index < len(each.cells) and each.cells[index]]
        if cell and column and all(map(_NUMERIC.fullmatch, column)):
            return True
    return False


def _require_no_data_above(reading: _Reading) -> None:
    """Refuse data above the header.

    Sorting a sheet can move its header in among the rows, and a sheet can hold two tables.
    """
    header = reading.header
    rows = [row for row in reading.above if not row.is_comment and not row.is_caption]
    if _is_title_block(rows, header):
        return
    for row, next_row in pairwise(rows):
        if (
            row.filled > 1
            and next_row.filled > 1
            and not row.has_numbers
            and (
                len(row.names & header.names) > 1
                or any(
                    cell and _kind(under) == "number"
                    for cell, under in zip(row.cells, next_row.cells, strict=False)
                )
            )
        ):
            raise problem(
                f"{shown(reading.delimiter.join(row.cells))} looks like the header of another table, above"
                f" the one on line {header.line}. Keep one table, or {_SET_HEADER}",
                row.line,
            )
    alike = [row for row in rows if len(row.cells) == len(header.cells) and 2 * row.filled > header.filled]
    data = [row for row in rows if row.filled >= min(2, header.filled) and _is_like(row, reading.below)]
    if (
        alike
        and alike[-1].line == header.line - 1
        and ("number" in map(_kind, alike[-1].cells) or len(alike) > 1)
    ):
        data = alike
    # Where there are only words, one full row may be a title, but hardly two.
    if len(alike) > 1 and header.filled > 1 and not any(row.has_numbers for row in reading.below):
        data = alike
    if data:
        raise problem(
            f"{shown(reading.delimiter.join(data[0].cells))} looks like data, above the header on line"
            f" {header.line}. Move the header up, or {_SET_HEADER}",
            data[0].line,
        )


def _is_title_block(rows: Sequence[_Row], header: _Row) -> bool:
    """Return whether these are a few rows, set off by a blank line, that could not be rows of this table."""
    if not 0 < len(rows) <= _TITLE_ROWS or rows[-1].line == header.line - 1:
        return False
    if any(row.names & header.names for row in rows):
        return False
    return all(row.extent < header.extent for row in rows) or (
        len(rows) == 1 and any(map(YEAR.fullmatch, rows[0].cells)) and not rows[0].has_amounts
    )


def _kind(cell: str) -> str:
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if _NUMERIC.fullmatch(cell) else "text"


def _is_like(row: _Row, others: Sequence[_Row]) -> bool:
    """Return whether the row has a number, a date or a code where the others have one."""
    return _has_a_code(row, others) or any(
        _kind(cell) == _kind(theirs)
        for other in others
        for cell, theirs in zip(row.cells, other.cells, strict=False)
        if _kind(cell) != "text"
    )


def _require_no_header_in_a_comment(reading: _Reading) -> None:
    header = reading.header
    if (
        reading.above
        and _may_be_commented_header(reading.above[-1], header)
        and not _heads_numbers(header, reading.below)
    ):
        raise _two_headers(reading.above[-1], header, reading.delimiter)


def _require_names(reading: _Reading) -> None:
    header = reading.header
    text = shown(reading.delimiter.join(header.cells))
    # A row of data would have a label, where a header may leave its corner empty.
    unlabelled = not header.cells[0] and any(row.cells[0] for row in reading.below)
    if header.has_numbers or (
        header.of_periods and not unlabelled and could_be_data(*_numbers(header, reading.below))
    ):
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
    if len(below) < 2 or below[0].extent > len(header.cells) or below[0].has_numbers:
        return
    set_apart = not reading.names_found and below[0].line - header.line > below[1].line - below[0].line
    if set_apart or _heads_numbers(below[0], below[1:]):
        raise _two_headers(header, below[0], reading.delimiter)


def _two_headers(first: _Row, second: _Row, delimiter: str) -> Refused:
    return problem(
        f"the header could be this line, {shown(delimiter.join(first.cells))}, or line {second.line},"
        f" {shown(delimiter.join(second.cells))}. Remove one, or {_SET_HEADER}",
        first.line,
    )

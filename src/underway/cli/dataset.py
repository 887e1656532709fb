"""This module implements `underway dataset check`."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import msgspec

from underway.api.table import ColumnType, DecimalMark, Delimiter, TableSettings
from underway.cli.options import DEFAULTS, Options, Repeated
from underway.cli.text import aligned, printable, tell
from underway.core import Refused
from underway.datasets.tables import Table, open_table
from underway.drivers.capabilities import Cells, Column, Summary

_SHOWN_ROWS = 20
_SHOWN_CHARACTERS = 40
_FRACTION = re.compile(r"-?[\d.,]{0,20}[.,\uff0e]\d{1,20}([eE][-+]?\d+)?")


def check(
    file: Path,
    *,
    column: Repeated = (),
    key: Repeated = (),
    optional: Repeated = (),
    encoding: str = "auto",
    delimiter: Delimiter = "auto",
    decimal_mark: DecimalMark = "auto",
    header_line: int = 0,
    options: Options = DEFAULTS,
) -> None:
    """Show what would be loaded from a data file, offline.

    Example: `underway dataset check pricing.csv --key plan --column rate=decimal`

    Args:
        file: A CSV or TSV file, or JSON or JSON Lines in one named .json, .jsonl or .ndjson.
        column: A column's type, as in rate=decimal: text, integer or decimal. Others are text.
        key: A column that tells the rows apart. Repeat it, or separate several by commas.
        optional: A column of numbers that may have gaps. Repeat it, or separate several by commas.
        encoding: Such as windows-1252, for a file that is not UTF-8 and has no byte-order mark.
        delimiter: What separates the cells, for a file that leaves it in doubt.
        decimal_mark: Settles whether 1,234 is about one or over a thousand.
        header_line: The line with the columns' names, for a file that leaves it in doubt.
    """
    values = {
        "columns": _types(column),
        "key": [name for each in key for name in each.split(",")],
        "optional": [name for each in optional for name in each.split(",")],
        "encoding": encoding,
        "delimiter": delimiter,
        "decimalMark": decimal_mark,
        "headerLine": header_line,
    }
    try:
        settings = msgspec.convert(values, TableSettings)
    except msgspec.ValidationError as error:
        raise Refused(f"an option is out of bounds: {error}") from error
    table = open_table(file, settings)
    first: list[tuple[str, ...]] = []
    summary = table.read(lambda cells: first.extend(_first_rows(cells, _SHOWN_ROWS - len(first))))
    for note in (*table.notes, *_untyped_numbers(table, first)):
        tell(f"note: {note}")
    try:
        if options.output == "json":
            _print_json(table, summary)
        else:
            print(_text(table, summary, first), flush=True)
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _types(flags: Sequence[str]) -> dict[str, str]:
    types: dict[str, str] = {}
    for flag in flags:
        name, _, type_ = flag.rpartition("=")
        if not name or type_ not in get_args(ColumnType):
            raise Refused(f"--column {flag}: write NAME=text, NAME=integer or NAME=decimal")
        if types.setdefault(name, type_) != type_:
            raise Refused(f"--column gives {name} two types")
    return types


def _first_rows(cells: Cells, count: int) -> list[tuple[str, ...]]:
    return list(zip(*(column[:count] for column in cells), strict=True))


def _untyped_numbers(table: Table, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    for index, column in enumerate(table.columns):
        number = next((row[index] for row in rows if _FRACTION.fullmatch(row[index])), None)
        if column.type == "text" and number:
            yield (
                f"{column.name} is text, so {number} stays as written."
                f" For numbers, add --column {column.name}=decimal"
            )


def _print_json(table: Table, summary: Summary) -> None:
    """Print the rows in a second pass, so that a bad file prints none and a large one needs little memory."""
    names = [column.name for column in table.columns]
    head = {
        "columns": names,
        "types": {column.name: column.type for column in table.columns},
        "key": [names[index] for index in table.key],
        "checksum": summary.checksum,
    }
    separator = "\n"

    def write(cells: Cells) -> None:
        nonlocal separator
        typed = map(_in_json, table.columns, cells)
        rows = (json.dumps(dict(zip(names, row, strict=True))) for row in zip(*typed, strict=True))
        sys.stdout.write(separator + ",\n".join(f"    {row}" for row in rows))
        separator = ",\n"

    members = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in head.items())
    sys.stdout.write(f'{{\n{members}  "rows": [')
    table.read(write)
    print("\n  ]\n}", flush=True)


def _in_json(column: Column, cells: Sequence[str]) -> Sequence[str | int | None]:
    if column.type == "text":
        return cells
    # Decimals stay strings, since most readers of JSON would round a number.
    return [int(cell) if cell and column.type == "integer" else cell or None for cell in cells]


def _text(table: Table, summary: Summary, first: Sequence[Sequence[str]]) -> str:
    kinds = [
        each.type + (", key" if index in table.key else ", optional" if each.optional else "")
        for index, each in enumerate(table.columns)
    ]
    grid = [[column.name for column in table.columns], [f"({kind})" for kind in kinds], *first]
    lines = aligned([[_shortened(printable(cell)) for cell in row] for row in grid])
    if summary.rows > len(first):
        lines.append(f"and {summary.rows - len(first):,} more; -o json shows all")
    return "\n".join([*lines, "", f"rows: {summary.rows:,}", f"checksum: {summary.checksum}"])


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _SHOWN_CHARACTERS else cell[: _SHOWN_CHARACTERS - 3] + "..."

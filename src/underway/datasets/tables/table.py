"""This module reads a data file as checked rows, under settings that it checks first."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from underway.api.table import TableSettings
from underway.core import Refused
from underway.datasets.tables.impl.checksum import Checksum
from underway.datasets.tables.impl.delimited import Delimited
from underway.datasets.tables.impl.invisible import require_plain_key, tidied
from underway.datasets.tables.impl.json_rows import JsonRows
from underway.datasets.tables.impl.names import columns_of, loose
from underway.datasets.tables.impl.numbers import Numbers, without_trailing_zeros
from underway.datasets.tables.impl.problems import BadCell, problem, shown
from underway.datasets.tables.impl.repeats import Repeats
from underway.datasets.tables.impl.sheets import (
    last_row_doubt,
    require_no_lost_values,
    require_no_merged_cells,
    require_only_data,
    unguarded,
)
from underway.datasets.tables.impl.source import Batch, Source
from underway.datasets.tables.impl.text import Text
from underway.datasets.tables.impl.totals import summed_column
from underway.drivers.capabilities import Cells, Summary

MAX_KEY = 500
_LAST_ROWS = 50
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def open_table(file: Path, settings: TableSettings) -> "Table":
    """Find the file's form and its columns. On failure, raise `Refused`, which names the file."""
    for found in settings_problems(settings):
        raise Refused(f"the setting {found}")
    with _naming(file):
        return Table(file, settings)


def settings_problems(settings: TableSettings) -> Iterator[str]:
    """Yield what is wrong with the settings, whatever the file. Each problem starts with its field."""
    if settings.encoding != "auto":
        try:
            b"a ".decode(settings.encoding, "ignore")
        except (LookupError, ValueError):
            yield f"encoding: {shown(settings.encoding)} is unknown. Try utf-8, windows-1252 or the like"
    for field, names in (("columns", settings.columns), ("key", settings.key)):
        if len(set(map(loose, names))) < len(names):
            yield f"{field}: names a column twice: {', '.join(map(shown, names))}"
    numbers = {loose(name) for name, type_ in settings.columns.items() if type_ != "text"}
    for name in settings.optional:
        if loose(name) in map(loose, settings.key):
            yield f"optional: {shown(name)} is a part of the key, which every row needs"
        elif loose(name) not in numbers:
            yield f"optional: {shown(name)} is no integer or decimal in columns. Text may always be empty"


class Table:
    """A Table holds no rows: each `read` goes through the file anew."""

    def __init__(self, file: Path, settings: TableSettings) -> None:
        self._settings = settings
        self._text = text = Text(file, settings.encoding)
        is_json = file.suffix.lower() in _JSON_SUFFIXES
        self._source: Source = JsonRows(text, settings) if is_json else Delimited(text, settings)
        self.columns, self.key = columns_of(self._source, settings)
        self.notes = self._source.notes
        """The notes say what was decided about the file's form, for a person to confirm."""

    def read(self, take: Callable[[Cells], None] = lambda _: None) -> Summary:
        """Hand the rows to `take`, some at a time. They are known to be good only once this returns."""
        checksum, rows = Checksum(self.columns, self.key), 0
        for cells in self._checked():
            checksum.add(cells)
            rows += len(cells[0])
            take(cells)
        return Summary(rows, checksum.result())

    def _checked(self) -> Iterator[Cells]:
        with _naming(self._text.file), Repeats() as repeats:
            for cells, _ in self._cleaned():
                if self.key:
                    repeats.add(self._hashes(cells))
                yield cells
            if suspects := repeats.found():
                self._require_distinct(suspects)

    def _cleaned(self) -> Iterator[tuple[Cells, Sequence[int]]]:
        numbers = Numbers(self._settings.decimal_mark, self._source.favours_point, self._every_number)
        for batch in self._batches():
            cells = []
            for index, (column, written) in enumerate(zip(self.columns, batch.columns, strict=True)):
                with self._placing(batch, index):
                    if column.type == "text":
                        cells.append(self._text_cells(written, index in self.key))
                        continue
                    cells.append(numbers.plain(written, column))
                    if index in self.key and cells[-1] is not written:
                        _require_no_leading_zeros(written)
            if self.key:
                with self._placing(batch, self.key[0]):
                    _require_keys([cells[index] for index in self.key])
            if len(self.key) > 1 and self._source.from_a_sheet:
                for index in self.key:
                    with self._placing(batch, index):
                        require_no_merged_cells(batch.columns[index])
            yield cells, batch.lines

    def _text_cells(self, cells: Sequence[str], in_key: bool) -> Sequence[str]:
        if self._source.from_a_sheet:
            cells = unguarded(cells if in_key else tidied(cells))
        if in_key:
            require_plain_key(cells)
        require_no_lost_values(cells)
        return cells

    def _batches(self) -> Iterator[Batch]:
        """Yield one batch behind the source, so that a totals row is refused as such and not for a cell."""
        source, before, held = self._source, None, None
        # A row's label is in the first column, or in the one after the rows' names.
        starts = range(1 + source.has_row_names) if source.from_a_sheet else ()
        for batch in source.batches():
            for start in starts:
                with self._placing(batch, start):
                    require_only_data(batch.columns[start:], source.names[start:])
            if held:
                yield held
            before, held = held, batch
        if not held:
            raise problem(
                "there are no rows below the header. An empty table is never loaded", self._source.header_line
            )
        if source.from_a_sheet:
            self._require_data_at_the_end([each for each in (before, held) if each], starts)
        yield held

    def _require_data_at_the_end(self, last: Sequence[Batch], starts: Sequence[int]) -> None:
        rows = [row for batch in last for row in zip(*batch.columns, strict=True)][-_LAST_ROWS:]
        line = last[-1].lines[-1]
        for start in starts:
            parts = [row[start:] for row in rows]
            optional = [column.optional for column in self.columns[start:]]
            if any(parts[-1]) and (doubt := last_row_doubt(parts, optional, self._text.ends_with_a_break)):
                raise self._problem(doubt[1], line, start + doubt[0])
        index = summed_column(rows, lambda: (batch.columns for batch in self._source.batches()))
        if index is not None:
            raise self._problem(
                f"{shown(rows[-1][index])} is the sum of the numbers above it, as in a row of totals."
                " Remove the row, or move it up if it is data",
                line,
                index,
            )

    def _every_number(self) -> Iterator[str]:
        for batch in self._source.batches():
            for column, cells in zip(self.columns, batch.columns, strict=True):
                if column.type != "text":
                    yield from cells

    def _hashes(self, cells: Cells) -> Iterator[int]:
        parts = self._key_parts(cells)
        return map(hash, parts[0] if len(parts) == 1 else zip(*parts, strict=True))

    def _key_parts(self, cells: Cells) -> Cells:
        return [
            without_trailing_zeros(cells[index]) if self.columns[index].type == "decimal" else cells[index]
            for index in self.key
        ]

    def _require_distinct(self, suspects: set[int]) -> None:
        first_lines: dict[tuple[str, ...], int] = {}
        for cells, lines in self._cleaned():
            keys = zip(*self._key_parts(cells), strict=True)
            for key, hashed, line in zip(keys, self._hashes(cells), lines, strict=True):
                if key in first_lines:
                    raise self._problem(
                        f"duplicate key {', '.join(map(shown, key))}, also on line {first_lines[key]}."
                        " Remove one row, or add a column to the key",
                        line,
                        self.key[0],
                    )
                if hashed in suspects:
                    first_lines[key] = line

    @contextlib.contextmanager
    def _placing(self, batch: Batch, index: int) -> Iterator[None]:
        try:
            yield
        except BadCell as error:
            raise self._problem(str(error), batch.lines[error.row], index + error.column) from error

    def _problem(self, text: str, line: int, index: int) -> Refused:
        return problem(text, line, self._source.skipped_columns + index + 1, self.columns[index].name)


def _require_keys(parts: Cells) -> None:
    if any(map(all, parts)) and sum(max(map(len, part)) for part in parts) <= MAX_KEY:
        return
    for row, key in enumerate(map("".join, zip(*parts, strict=True))):
        if not key:
            raise BadCell(row, "the key is empty. Fill it in, or remove the row")
        if len(key) > MAX_KEY:
            raise BadCell(row, f"the key {shown(key)} is longer than the limit of {MAX_KEY} characters")


def _require_no_leading_zeros(key: Sequence[str]) -> None:
    for row, cell in enumerate(key):
        if re.match(r"\s*0[0-9]", cell):
            raise BadCell(
                row, f"as a number, the key {shown(cell)} would lose its zeros. Leave the column as text"
            )


@contextlib.contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        plain = file.suffix.lower() in (".csv", ".tsv", *_JSON_SUFFIXES)
        how = "" if plain else " (read as CSV, since its name does not end in .json)"
        raise Refused(f"{file.name}{how}: {error}") from error

"""This module reads rows from CSV, TSV and their relatives."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from underway.api.table import TableSettings
from underway.datasets.tables.impl.layout import SAMPLE_LINES, find_layout
from underway.datasets.tables.impl.names import uncommented
from underway.datasets.tables.impl.problems import counted, problem, setting, shown
from underway.datasets.tables.impl.records import Records, blocks_of_lines, records
from underway.datasets.tables.impl.source import MAX_LINE, ROW_NAME, Batch
from underway.datasets.tables.impl.text import Text

_SPLIT_NUMBER = re.compile(r"[-+$€£ ]*(0|[1-9][0-9. ]*),([0-9]+|[0-9]{3}\.[0-9]+) ?[%€]?")


class Delimited:
    from_a_sheet = True

    def __init__(self, text: Text, settings: TableSettings) -> None:
        self._text = text
        layout = find_layout(_first_lines(text), settings)
        self._delimiter, self.header_line = layout.delimiter, layout.header_line
        self.notes = (
            [f"skipped what is above the header on line {self.header_line}"] if layout.title_lines else []
        )
        if layout.of_periods:
            self.notes.append(f"took line {self.header_line} for a header of years or dates, not for data")
        header, *rows = next(self._records()).rows()
        self._header = [cell.strip() for cell in header]
        self._header[0] = uncommented(self._header[0])
        named = [index for index, cell in enumerate(self._header) if cell]
        self.skipped_columns, self._end = named[0], named[-1] + 1
        rows = [row for row in rows if any(row)]
        # R and pandas write each row's name left of the named columns. A note in the margin has gaps.
        margin = [any(row[named[0] - 1 : named[0]]) for row in rows] if named[0] else []
        self.has_row_names = bool(margin) and all(margin)
        if self.has_row_names:
            self.skipped_columns -= 1
            self._header[self.skipped_columns] = ROW_NAME
            self.notes.append(f"the first column has no name, and is loaded as {ROW_NAME}")
        self.names: Sequence[str] = self._header[self.skipped_columns : self._end]
        # With one column, no comma shows that the file comes from where decimals have a point.
        self.favours_point = layout.delimiter == "," and len(self.names) > 1
        self._usual_widths = {len(header), *self._padded_width(rows)}

    def _padded_width(self, rows: Sequence[Sequence[str]]) -> set[int]:
        """Return the rows' width if a program has ended every row with a delimiter, but not the header."""
        widths = set(map(len, rows))
        if len(widths) != 1 or len(rows) < 2 or min(widths) <= self._end:
            return set()
        # A decimal comma in every row looks the same, unless a full row is as wide without one.
        split = [self._may_be_split(row) for row in rows if row[self._end - 1]]
        return set() if split and all(split) else widths

    def batches(self) -> Iterator[Batch]:
        blocks = self._records()
        for block in chain([next(blocks).after_the_first()], blocks):
            if batch := self._regular(block) or self._irregular(block):
                self._require_closed_quotes(batch)
                yield batch

    def _records(self) -> Iterator[Records]:
        return records(blocks_of_lines(self._text.chunks()), self._delimiter, self.header_line)

    def _regular(self, block: Records) -> Batch | None:
        """Take the fast path, or return None if anything in the block needs a closer look."""
        widths = set(block.widths)
        if len(widths) != 1 or not widths <= self._usual_widths or min(widths) < self._end:
            return None
        (width,), cells = widths, block.cells
        columns: list[Sequence[str]] = [cells[index::width] for index in range(width)]
        named = columns[self.skipped_columns : self._end]
        unnamed = columns[: self.skipped_columns] + columns[self._end :]
        if any(map(any, unnamed)) or not any(map(all, named)):
            return None
        return Batch(named, block.lines)

    def _irregular(self, block: Records) -> Batch | None:
        kept, kept_lines = [], []
        for cells, line in zip(block.rows(), block.lines, strict=True):
            if any(cells):
                self._require_fit(cells, line)
                kept.append(cells[self.skipped_columns : self._end])
                kept_lines.append(line)
        return Batch(list(zip(*kept, strict=True)), kept_lines) if kept else None

    def _require_fit(self, cells: Sequence[str], line: int) -> None:
        if len(cells) < self._end:
            raise problem(
                f"{self._misfit(cells)} Complete or remove the row. The file may be cut off",
                line,
                len(cells) + 1,
            )
        for index in chain(range(self.skipped_columns), range(self._end, len(cells))):
            if cells[index] and index < len(self._header):
                raise problem(
                    f"{shown(cells[index])} is in a column that has no name on line {self.header_line}."
                    " Name the column, or remove it",
                    line,
                    index + 1,
                )
            if cells[index]:
                raise problem(f"{self._misfit(cells)} {self._cure()}", line, index + 1)
        if len(cells) not in self._usual_widths and len(cells) > self._end and self._may_be_split(cells):
            raise problem(f"{self._misfit(cells)} {self._cure()}", line, len(cells))

    def _may_be_split(self, cells: Sequence[str]) -> bool:
        """Return whether an unquoted 0,5 may have pushed an empty last cell out of the table."""
        return (
            self._delimiter == ","
            and bool(cells[self._end - 1])
            and any(_SPLIT_NUMBER.fullmatch(f"{left},{right}") for left, right in pairwise(cells))
        )

    def _misfit(self, cells: Sequence[str]) -> str:
        return (
            f"{shown(self._delimiter.join(cells))} has {counted(len(cells), 'cell')}, but the header on line"
            f" {self.header_line} has {self._end}."
        )

    def _cure(self) -> str:
        return (
            f"Put a value that holds {shown(self._delimiter)} in quotes;"
            f" if the header is elsewhere, set {setting('headerLine')}"
        )

    def _require_closed_quotes(self, batch: Batch) -> None:
        """Refuse a cell that holds rows. Two stray quotes make one well-formed cell of all between them."""
        for index, column in enumerate(batch.columns):
            if len(self.names) > 1 and "\n" in "".join(column):
                for cell, line in zip(column, batch.lines, strict=True):
                    if "\n" in cell and self._holds_rows(cell, index):
                        raise problem(
                            f"the cell {shown(cell)} seems to hold the next row. Remove the stray quote",
                            line,
                            self.skipped_columns + index + 1,
                        )

    def _holds_rows(self, cell: str, index: int) -> bool:
        width, before = len(self._header), self.skipped_columns + index
        first, *middle, last = (part.count(self._delimiter) for part in cell.split("\n"))
        return (first, last) == (width - 1 - before, before) and set(middle) <= {0, width - 1}


def _first_lines(text: Text) -> list[str]:
    sample = ""
    for block in blocks_of_lines(text.chunks()):
        sample += block
        if sample.count("\n") >= SAMPLE_LINES or len(sample) > MAX_LINE:
            break
    return sample.split("\n")[:-1][:SAMPLE_LINES]

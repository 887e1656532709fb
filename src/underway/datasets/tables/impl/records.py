"""This module splits delimited text into records, a block at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

from underway.core import Refused
from underway.datasets.tables.impl.invisible import has_invisibles
from underway.datasets.tables.impl.problems import problem, shown
from underway.datasets.tables.impl.source import MAX_CELL, MAX_LINE, Quoted


@dataclass(frozen=True)
class Records:
    cells: list[str]
    """These are the cells of all rows, one after the other. Cells outside quotes are trimmed."""
    widths: list[int]
    lines: Sequence[int]
    """Each row starts on the line that is given here."""

    def rows(self) -> Iterator[list[str]]:
        return (self.cells[start:end] for start, end in pairwise(accumulate(self.widths, initial=0)))

    def after_the_first(self) -> "Records":
        return Records(self.cells[self.widths[0] :], self.widths[1:], self.lines[1:])


def blocks_of_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yield blocks of whole lines, each of which ends with a line break."""
    rest, line = "", 1
    for chunk in chunks:
        if len(rest) + len(chunk.partition("\n")[0]) > MAX_LINE:
            raise problem(f"the line is longer than the limit of {MAX_LINE:,} characters", line)
        lines, end, rest = (rest + chunk).rpartition("\n")
        if end:
            line += lines.count("\n") + 1
            yield lines + end
    # Some DOS programs end a file with Ctrl-Z.
    if rest := rest.rstrip("\x1a"):
        yield rest + "\n"


def records(blocks: Iterable[str], delimiter: str, first_line: int) -> Iterator[Records]:
    """Yield the records from `first_line` on. The lines above it need not be well formed."""
    line, unfinished = 1, ""
    for block in blocks:
        text = unfinished + block
        if line < first_line:
            *above, text = text.split("\n", first_line - line)
            line += len(above)
        found, unfinished = _parse(_unpadded(text, delimiter), delimiter, line)
        line += text.count("\n") - unfinished.count("\n")
        if len(unfinished) > MAX_LINE:
            raise problem(f"the row is longer than the limit of {MAX_LINE:,} characters", line)
        if found.widths:
            yield found
    if unfinished:
        raise problem(
            f"a quote is never closed in {shown(unfinished)}. It is a stray one, or the file is cut off",
            line,
        )


def _parse(text: str, delimiter: str, line: int) -> tuple[Records, str]:
    """Return the whole records, and the start of a last one that goes on in the next block."""
    rows, failure = _rows(text, delimiter)
    cells, widths = _cells(rows, text, delimiter), list(map(len, rows))
    if not failure and len(rows) == text.count("\n"):
        return Records(cells, widths, range(line, line + len(rows))), ""
    *starts, end = accumulate((1 + "".join(row).count("\n") for row in rows), initial=line)
    rest = text.split("\n", end - line)[-1]
    if failure and "end of data" not in failure:
        raise _malformed(failure, rest, end)
    return Records(cells, widths, starts), rest


def _cells(rows: list[list[str]], text: str, delimiter: str) -> list[str]:
    written = list(chain.from_iterable(rows))
    cells = list(map(str.strip, written))
    if '"' not in text or (
        cells == written and '"#' not in text and '""' not in text and not has_invisibles(text)
    ):
        return cells
    # The reader does not tell which cells were quoted. An empty line, to it, has no cell.
    end = re.escape(delimiter)
    quotes = re.findall(f'(?!(?<![^\n])\n)(?: *+(")(?:[^"]++|"")*+")?+[^{end}\n]*+[{end}\n]', text)
    return [
        Quoted(cell and exact) if quote else cell
        for exact, cell, quote in zip(written, cells, quotes, strict=False)
    ]


def _rows(text: str, delimiter: str) -> tuple[list[list[str]], str]:
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        return rows, str(error)
    return rows, ""


def _unpadded(text: str, delimiter: str) -> str:
    """Remove the spaces after closing quotes, which the strict reader refuses."""
    if '" ' not in text:
        return text
    end = f"[{re.escape(delimiter)}\n]"
    # A cell that goes on in the next block is matched too, so that nothing inside it passes for a cell.
    quoted = f'(?:^|(?<={end})) *+"(?:[^"]++|"")*+(?:"(?: *+(?={end}))?+|\\Z)'
    return re.sub(quoted, lambda cell: cell[0].rstrip(" "), text)


def _malformed(failure: str, text: str, line: int) -> Refused:
    if "field limit" in failure:
        return problem(
            f"a cell is longer than the limit of {MAX_CELL:,} characters, or a quote is never closed", line
        )
    first_line = text.partition("\n")[0]
    return problem(
        f'a quote is out of place in {shown(first_line)}. Inside a quoted cell, write " as ""', line
    )

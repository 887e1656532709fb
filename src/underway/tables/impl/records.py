"""Splits delimited text into records, a block at a time."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from underway.core import Refused
from underway.tables.impl.problems import problem, shown
from underway.tables.impl.source import MAX_CELL, MAX_LINE

Records = tuple[list[list[str]], Sequence[int]]
"""Rows of cells, and the line on which each starts."""


def blocks_of_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Each ends with a line break."""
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


def records(blocks: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[Records]:
    """From `first_line` on. The lines above it need not be well formed."""
    line, unfinished = 1, ""
    for block in blocks:
        text = unfinished + block
        if line < first_line:
            *above, text = text.split("\n", first_line - line)
            line += len(above)
        rows, lines, unfinished = _parse(text, delimiter, line)
        line += text.count("\n") - unfinished.count("\n")
        if len(unfinished) > MAX_LINE:
            raise problem(f"the row is longer than the limit of {MAX_LINE:,} characters", line)
        if rows:
            yield rows, lines
    if unfinished:
        raise problem(
            f"a quote is never closed in {shown(unfinished)}. It is a stray one, or the file is cut off",
            line,
        )


def _parse(text: str, delimiter: str, line: int) -> tuple[list[list[str]], Sequence[int], str]:
    """Also returns the start of a last record that goes on in the next block."""
    rows, failure = _rows(text, delimiter)
    if failure and "expected after" in failure:
        text = _unpadded(text, delimiter)
        rows, failure = _rows(text, delimiter)
    if not failure and len(rows) == text.count("\n"):
        return rows, range(line, line + len(rows)), ""
    *starts, end = accumulate((1 + "".join(row).count("\n") for row in rows), initial=line)
    rest = text.split("\n", end - line)[-1]
    if failure and "end of data" not in failure:
        raise _malformed(failure, rest, end)
    return rows, starts, rest


def _rows(text: str, delimiter: str) -> tuple[list[list[str]], str]:
    lines = text.split("\n")[:-1]
    # The reader needs the line breaks only for quoted cells that hold some.
    source = (each + "\n" for each in lines) if '"' in text else lines
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        return rows, str(error)
    return rows, ""


def _unpadded(text: str, delimiter: str) -> str:
    """Without the spaces after closing quotes, which the strict reader refuses."""
    end = f"[{re.escape(delimiter)}\n]"
    return re.sub(
        f'(?:^|(?<={end}))( *+"(?:[^"]++|"")*+"(?: *+(?={end}))?+)', lambda cell: cell[1].rstrip(" "), text
    )


def _malformed(failure: str, text: str, line: int) -> Refused:
    if "field limit" in failure:
        return problem(
            f"a cell is longer than the limit of {MAX_CELL:,} characters, or a quote is never closed", line
        )
    first_line = text.partition("\n")[0]
    return problem(
        f'a quote is out of place in {shown(first_line)}. Inside a quoted cell, write " as ""', line
    )

"""This module makes text from the cluster safe for a terminal, and lays out tables."""

import sys
from collections.abc import Sequence


def printable(text: str) -> str:
    """Escape control characters, so that a terminal shows them and never obeys them."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def tell(line: str) -> None:
    """Print a line of progress or a warning. Standard output is kept for the command's result."""
    print(printable(line), file=sys.stderr, flush=True)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a line for each row, with the cells aligned in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def table(rows: list[list[str]]) -> list[str]:
    """Return the indented lines of a table, or none if there is only the header row."""
    return [f"  {line}" for line in aligned(rows)] if len(rows) > 1 else []

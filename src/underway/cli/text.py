"""This module makes text from the cluster safe for a terminal, and lays out tables."""

from collections.abc import Iterator


def printable(text: str) -> str:
    """Escape control characters, so that a terminal shows them and never obeys them."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def table(rows: list[list[str]]) -> Iterator[str]:
    """Yield the lines of a table, or none if there is only the header row."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if len(rows) > 1 else ():
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()

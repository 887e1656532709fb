"""Text from the cluster, made safe for a terminal, and laid out."""

from collections.abc import Iterator


def printable(text: str) -> str:
    """Control characters are shown, never obeyed."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def table(rows: list[list[str]]) -> Iterator[str]:
    """Nothing where there is only the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if len(rows) > 1 else ():
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()

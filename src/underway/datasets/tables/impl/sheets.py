"""This module finds what spreadsheets, and the people who use them, leave in a table that is not data."""

import re
from collections.abc import Callable, Sequence

from underway.datasets.tables.impl.names import loose
from underway.datasets.tables.impl.numbers import lost_digits
from underway.datasets.tables.impl.problems import BadCell, shown
from underway.datasets.tables.impl.source import Quoted
from underway.datasets.tables.impl.totals import is_total, mentions_total, totals_among
from underway.drivers.capabilities import Cells

_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|#{3,})")
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'(\+?[0-9]+)""")
_DIAL_CODE = re.compile(r"#[0-9*#]*#[0-9]*|#")
_NUMBER = re.compile(r"-?[0-9][0-9.,]*")


def require_no_lost_values(cells: Sequence[str]) -> None:
    text = "".join(cells)
    if "#" in text or "E+" in text:
        for row, cell in enumerate(cells):
            if _ERROR.fullmatch(cell):
                raise BadCell(row, f"{shown(cell)} is a spreadsheet's error. Mend the cell, and export again")
            if "E+" in cell and lost_digits(cell):
                raise BadCell(
                    row,
                    f"{shown(cell)} is a long number that a spreadsheet has rounded."
                    " Format the column as text, restore the digits, and export again",
                )


def unguarded(cells: Sequence[str]) -> Sequence[str]:
    """Unwrap `="007"` and `'007`, the two ways to keep a spreadsheet from dropping leading zeros."""
    text = "".join(cells)
    if '="' in text or "'" in text:
        return [
            found[1] or found[2] or "" if (found := _KEPT_AS_TEXT.fullmatch(cell)) else cell for cell in cells
        ]
    return cells


def require_only_data(cells: Cells, names: Sequence[str]) -> None:
    """Refuse a second header, a comment and a subtotal."""
    first = cells[0]
    text = "\n".join(first).lower()
    if names[0].lower() in text:
        for row, cell in enumerate(first):
            if cell.lstrip("\ufeff").lower() == names[0].lower() and all(
                loose(column[row]) == loose(name) for column, name in zip(cells[1:], names[1:], strict=True)
            ):
                raise BadCell(row, "this row repeats the header. Remove it")
    if "#" in text:
        for row, cell in enumerate(first):
            if cell.startswith("# "):
                raise BadCell(row, f"{shown(cell)} looks like a comment. Remove the row, or the #")
            if cell.startswith("#") and not (
                isinstance(cell, Quoted) or _DIAL_CODE.fullmatch(cell) or _ERROR.fullmatch(cell)
            ):
                raise BadCell(
                    row,
                    f"{shown(cell)} looks like a comment. "
                    "Remove the row, or put the cell in quotes if it is data",
                )
    for row, index in totals_among(cells):
        unless = "" if all(column[row] for column in cells) else ", or fill its empty cells if it is data"
        raise BadCell(row, f"{shown(cells[index][row])} looks like a row of totals. Remove it{unless}", index)


def require_no_merged_cells(key_part: Sequence[str]) -> None:
    if all(key_part):
        return
    for row, cell in enumerate(key_part):
        if not cell and not isinstance(cell, Quoted):
            raise BadCell(
                row,
                "this part of the key is empty, as below a merged cell."
                ' Fill it in, or write "" if it is meant to be empty',
            )


def last_row_doubt(
    rows: Sequence[Sequence[str]], optional: Sequence[bool], ends_with_a_break: Callable[[], bool]
) -> tuple[int, str] | None:
    """Return the column and the reason, if the last of these rows may not be a whole row of data."""
    *others, last = rows
    if not others:
        return None
    filled = [index for index, cell in enumerate(last) if cell]
    label = last[filled[0]].strip()
    gaps = [index for index, cell in enumerate(last) if not cell and all(row[index] for row in others)]
    gaps = [index for index in gaps if not optional[index]]
    unless = "Remove it, or move it up if it is data"
    if is_total(label) or (gaps and mentions_total(label)):
        return filled[0], f"{shown(label)} looks like a row of totals. {unless}"
    if 0 in gaps and all(_NUMBER.fullmatch(last[index]) for index in filled):
        found = f"the last row has only numbers, such as {shown(label)}, like a row of totals"
        return filled[0], f"{found}. {unless}"
    if len(filled) == 1 and (len(gaps) > 1 or (gaps and " " in label)):
        return filled[0], f"{shown(label)} looks like a note below the table. {unless}"
    if optional[-1] and not last[-1]:
        return None
    if len(others) > 3 and _is_shorter(last[-1], [row[-1] for row in others]) and not ends_with_a_break():
        return len(last) - 1, (
            f"{shown(last[-1])} is shorter than those above it, and the file ends there: it may be cut off."
            " If it is whole, add a line break"
        )
    return None


def _is_shorter(cell: str, above: Sequence[str]) -> bool:
    if not cell:
        return all(above)
    if all(map(_NUMBER.fullmatch, above)):
        places = set(map(_decimal_places, above))
        if places != {0} or len(set(map(len, above))) > 1:
            return cell[-1] in ".," or (len(places) == 1 and _decimal_places(cell) < min(places))
    # A few words may have the same length by chance.
    return len(above) >= 10 and len(set(map(len, above))) == 1 and len(cell) < len(above[0])


def _decimal_places(number: str) -> int:
    *before, after = re.split("[.,]", number)
    return len(after) if before else 0

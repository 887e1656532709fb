"""What spreadsheets, and the people who use them, leave in a table that is not data."""

import re
import unicodedata
from collections.abc import Sequence

from underway.tables.impl.names import loose
from underway.tables.impl.numbers import lost_digits
from underway.tables.impl.problems import BadCell, shown
from underway.tables.types import Cells

_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|#{3,})")
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'(\+?[0-9]+)""")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u202a\u202c\u202d"
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtsumme|average)\b", re.IGNORECASE
)
_NUMBER = re.compile(r"-?[0-9][0-9.,]*")


def text_cells(cells: Sequence[str]) -> Sequence[str]:
    text = "".join(cells)
    if not text.isascii() and (
        not unicodedata.is_normalized("NFC", text) or any(each in text for each in _INVISIBLE + "\xa0")
    ):
        cells = [
            unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip(_INVISIBLE + " ") for cell in cells
        ]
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
    if '="' in text or "'" in text:
        # The two ways to keep a spreadsheet from dropping leading zeros.
        return [
            found[1] or found[2] or "" if (found := _KEPT_AS_TEXT.fullmatch(cell)) else cell for cell in cells
        ]
    return cells


def require_only_data(cells: Cells, names: Sequence[str]) -> None:
    """Refuses a second header, a comment and a subtotal. A row that is only called Total must have gaps."""
    first = cells[0]
    text = "\n".join(first).lower()
    if names[0].lower() in text:
        for row, cell in enumerate(first):
            if cell.lstrip("\ufeff").lower() == names[0].lower() and all(
                loose(column[row]) == loose(name) for column, name in zip(cells[1:], names[1:], strict=True)
            ):
                raise BadCell(row, "this row repeats the header. Remove it")
    if "# " in text:
        for row, cell in enumerate(first):
            if cell.startswith("# "):
                raise BadCell(row, f"{shown(cell)} looks like a comment. Remove the row, or the #")
    if any(word in text for word in ("tota", "sum", "gesamt")):
        for row, cell in enumerate(first):
            label = _TOTAL.fullmatch(cell.rstrip(":"))
            if label and (label[1] or not all(column[row] for column in cells)):
                raise BadCell(row, f"{shown(cell)} looks like a row of totals. Remove it")


def last_row_doubt(rows: Sequence[Sequence[str]], ends_with_a_break: bool) -> tuple[int, str] | None:
    """The column and the reason, if the last of these rows may be no whole row of data."""
    *others, last = rows
    if not others:
        return None
    filled = [index for index, cell in enumerate(last) if cell]
    label = last[filled[0]]
    gaps = [index for index, cell in enumerate(last) if not cell and all(row[index] for row in others)]
    unless = "Remove it, or move it up if it is data"
    if _TOTAL.fullmatch(label.rstrip(":")) or (gaps and _TOTAL.match(label)):
        return filled[0], f"{shown(label)} looks like a row of totals. {unless}"
    if 0 in gaps and all(_NUMBER.fullmatch(last[index]) for index in filled):
        return filled[
            0
        ], f"the last row has only numbers, such as {shown(label)}, like a row of totals. {unless}"
    if len(filled) == 1 and (len(gaps) > 1 or (gaps and " " in label)):
        return filled[0], f"{shown(label)} looks like a note below the table. {unless}"
    if not ends_with_a_break and len(others) > 3 and _is_shorter(last[-1], [row[-1] for row in others]):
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

"""This module recognises a row of totals by its label, and by its gaps where the label could be a name."""

import re
from collections.abc import Iterator

from underway.drivers.capabilities import Cells

_WORD = "totals?|totale|totaal|sum|summe|suma|summa|somme|gesamt|ergebnis|razem|итого|合計|合计|average"
_CERTAIN = (
    "(grand|sub|sous)[- ]?(totals?|totale|totaal)|eindtotaal"
    "|(gesamt|zwischen|end|teil)(summe|ergebnis|betrag)"
    "|totale? (g[eé]n[eé]ral|generale|geral|complessivo|ttc|ht|net|gross|[(]?(in|ex)cl\\b.*|[(].*[)])"
)
_STEMS = ("tota", " sum", "summe", "somme", "gesamt", "ergebnis", "betrag", "razem", "итого", "合", "average")

_IS_CERTAIN = re.compile(f"({_CERTAIN}) ?:?|({_WORD}) ?:", re.IGNORECASE)
_IS_WORD = re.compile(_WORD, re.IGNORECASE)
_IS_PHRASE = re.compile(rf"({_WORD}|{_CERTAIN})\b\W*.+|(?P<before>.+) ({_WORD}|{_CERTAIN}):?", re.I | re.S)
_AMOUNT = re.compile(r"[-+$€£0-9.,' %]*")


def is_total(label: str) -> bool:
    return bool(_IS_CERTAIN.fullmatch(label) or _IS_WORD.fullmatch(label))


def mentions_total(label: str) -> bool:
    """Return whether the label has a word for a total, as both `gold Total` and `Total Access` do."""
    return bool(_IS_PHRASE.fullmatch(label))


def totals_among(cells: Cells) -> Iterator[tuple[int, int]]:
    """Yield the row and the column of the label of each row of totals."""
    with_gaps = [column for column in cells if not all(column)]
    for index, column in enumerate(cells if with_gaps else cells[:1]):
        text = " " + " ".join(column).lower()
        if not any(stem in text for stem in _STEMS):
            continue
        labels = {cell for cell in set(column) if is_total(cell.strip()) or mentions_total(cell.strip())}
        suspects = [row for row, cell in enumerate(column) if cell in labels]
        # A gap says nothing in a column that other rows leave empty too.
        telling = [
            each
            for each in with_gaps
            if any(each) and each.count("") == sum(not each[row] for row in suspects)
        ]
        for row in suspects:
            if _is_row_of_totals(cells, row, index, any(not each[row] for each in telling)):
                yield row, index


def _is_row_of_totals(cells: Cells, row: int, index: int, telling_gap: bool) -> bool:
    values = [column[row].strip() for column in cells]
    label, leads = values[index], not any(values[:index])
    if _IS_CERTAIN.fullmatch(label):
        return leads or telling_gap
    if _IS_WORD.fullmatch(label) and leads:
        return not all(values)
    found = _IS_PHRASE.fullmatch(label)
    if found and leads and row and found["before"] == cells[index][row - 1] and len(cells) == 2:
        return True
    return telling_gap and all(map(_AMOUNT.fullmatch, values[:index] + values[index + 1 :]))

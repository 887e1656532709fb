"""This module recognises a row of totals.

It goes by the row's label, and by its gaps where the label could be a name. A last row is also recognised
by its arithmetic, whatever its label.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from underway.datasets.tables.impl.numbers import amount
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

_PLACES = 9
"""Decimal places beyond these are the noise of a sum of floats."""
_FEWEST_TERMS = 3
_FEWEST_STEPS = 40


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


@dataclass
class _Sum:
    total: int = 0
    terms: int = 0
    step: int = 0
    """This is the greatest common divisor of the terms."""

    def add(self, numbers: Iterable[int | None]) -> None:
        terms = list(filter(None, numbers))
        self.total += sum(terms)
        self.terms += len(terms)
        self.step = math.gcd(self.step, *terms)


def summed_column(last_rows: Sequence[Sequence[str]], whole: Callable[[], Iterable[Cells]]) -> int | None:
    """Return a column that shows the table's last row to be the sum of all others, beyond chance.

    `whole` reads the table again, which is needed only if its last rows leave that possible.
    """
    columns = list(zip(*last_rows, strict=True))
    ends = {
        (index, mark): [_number(cell, mark) for cell in column]
        for index, column in enumerate(columns)
        for mark in ".,"
    }
    sums = {place: _Sum() for place, end in ends.items() if _may_end_in_a_sum(end)}
    # Among many columns, one may add up by chance.
    needed = max(1, len({index for (index, _), end in ends.items() if end[-1]}) / 2)
    if len({index for index, _ in sums}) < needed:
        return None
    for cells in whole():
        for (index, mark), found in sums.items():
            found.add(_number(cell, mark) for cell in cells[index])
    adding_up = {place: found for place, found in sums.items() if found.total == 2 * (ends[place][-1] or 0)}
    if len({index for index, _ in adding_up}) < needed:
        return None
    return next((index for (index, _), found in adding_up.items() if _is_beyond_chance(found)), None)


def _number(cell: str, mark: str) -> int | None:
    found = amount(cell, mark)
    return None if found is None else round(found.scaleb(_PLACES))


def _may_end_in_a_sum(end: Sequence[int | None]) -> bool:
    last, others = end[-1], list(filter(None, end[:-1]))
    # In 1, 1, 2, 4, 8 each number is the sum of those before it.
    if not last or (others and last == 2 * others[-1]):
        return False
    return min(others, default=0) < 0 or sum(others) <= last


def _is_beyond_chance(found: _Sum) -> bool:
    """Return whether the sum is unlikely to be chance. `found` includes the last row.

    Sizes such as 10, 20, 30, 60 add up too, but in few steps.
    """
    return found.terms > _FEWEST_TERMS and abs(found.total) >= 2 * _FEWEST_STEPS * found.step

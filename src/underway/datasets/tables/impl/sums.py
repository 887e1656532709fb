"""This module recognises a last row of totals by its arithmetic, whatever its label."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from underway.datasets.tables.impl.numbers import amount
from underway.drivers.capabilities import Cells

_PLACES = 9
"""Decimal places beyond these are the noise of a sum of floats."""
_FEWEST_TERMS = 3
_FEWEST_STEPS = 40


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

"""Tells a header of years, months or days from a row of numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise

YEAR = re.compile(r"(19|20)[0-9]{2}")

_PERIOD = re.compile(rf"{YEAR.pattern}(-[01][0-9](-[0-3][0-9])?)?")
_LONGEST_STEP_YEARS = 10


def names_periods(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Whether they are several periods in order, above cells of which most are something else."""
    if len(set(cells)) < max(2, len(cells)) or not all(map(_PERIOD.fullmatch, cells)):
        return False
    filled = list(filter(None, below))
    return (
        sorted(cells) in (list(cells), list(reversed(cells)))
        and all(abs(int(left[:4]) - int(right[:4])) <= _LONGEST_STEP_YEARS for left, right in pairwise(cells))
        and 2 * sum(bool(_PERIOD.fullmatch(cell)) for cell in filled) < len(filled)
    )

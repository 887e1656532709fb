"""This module tells a header of years, months or days from a row of numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise

YEAR = re.compile(r"(19|20)[0-9]{2}")

_PERIOD = re.compile(rf"{YEAR.pattern}(-[01][0-9](-[0-3][0-9])?)?")
_LONGEST_STEP_YEARS = 10
_HUNDREDS = re.compile(r"[1-9]([0-9]{2}|[0-9]?[., '][0-9]{3})")


def names_periods(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Return whether the cells are several periods in order, above cells that are mostly something else."""
    if len(set(cells)) < max(2, len(cells)) or not all(map(_PERIOD.fullmatch, cells)):
        return False
    filled = list(filter(None, below))
    return (
        sorted(cells) in (list(cells), list(reversed(cells)))
        and all(abs(int(left[:4]) - int(right[:4])) <= _LONGEST_STEP_YEARS for left, right in pairwise(cells))
        and 2 * sum(bool(_PERIOD.fullmatch(cell)) for cell in filled) < len(filled)
    )


def could_be_data(periods: Sequence[str], below: Sequence[str]) -> bool:
    """Return whether the periods could be the first row of a headerless file, as in `bolt,1950,1960`."""
    if not all(map(YEAR.fullmatch, periods)):
        return any(map(_PERIOD.fullmatch, below))
    steps = _steps(periods)
    if steps == {1} and len(periods) > 2:
        # Serial numbers count up too, but then so does the next row.
        return _steps(below[: len(periods)]) == {1} and any(map(_HUNDREDS.match, below))
    regular = steps == {1} or (len(steps) == 1 and len(periods) > 2)
    return not regular or any(map(_HUNDREDS.match, below))


def _steps(cells: Sequence[str]) -> set[int]:
    if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return set()
    return {abs(int(left) - int(right)) for left, right in pairwise(cells)}

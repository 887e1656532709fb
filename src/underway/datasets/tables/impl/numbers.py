"""This module reads numbers exactly, and never guesses between a decimal mark and a thousands separator."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from underway.api.table import ColumnType, DecimalMark
from underway.datasets.tables.impl.problems import BadCell, setting, shown
from underway.datasets.tables.impl.source import JsonNumber
from underway.drivers.capabilities import Column

MAX_DIGITS = 100

_MISSING = ("", "na", "n/a", "nan", "null", "\\n")
"""Spreadsheets, R, pandas and databases write these, here in lower case, where there is no number."""
_NAMES = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_WHOLE = r"(?:-?[1-9][0-9]{0,17}+|0|-0(?=[.,]0*[1-9]))"
_PLAIN = {
    mark: re.compile(f"(?:{_WHOLE}{fraction}\n)*+")
    for mark, fraction in (("", ""), (".", r"(?:\.[0-9]{1,40}+)?+"), (",", "(?:,[0-9]{1,40}+)?+"))
}


def _pattern(mark: str) -> re.Pattern[str]:
    separator = f"[{_OTHER[mark]} '\u2019\xa0\u202f\u2009]"
    # Digits are grouped in threes, or in twos above the last three, as in India.
    grouped = (
        f"[1-9][0-9]{{0,2}}(?P<group>{separator})"
        "(?:(?:[0-9]{3}(?P=group))*|(?:[0-9]{2}(?P=group))*)[0-9]{3}"
    )
    return re.compile(
        f"(?P<sign>[-+]?)(?=[{mark}]?[0-9])(?P<whole>{grouped}|[0-9]*)(?:[{mark}](?P<fraction>[0-9]*))?"
    )


_FORMS = {mark: _pattern(mark) for mark in _NAMES}
_SCIENTIFIC = re.compile(r"[-+]?[0-9](?:[.,](?P<fraction>[0-9]+))?[eE](?P<exponent>[-+]?[0-9]{1,2})")
_LOOKALIKES = str.maketrans({0xFF00 + code - 0x20: code for code in b"+,-.0123456789"} | {0x2212: ord("-")})
_JSON_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class _Witness:
    """A witness is a value that can be read in only one way, and so shows how the file writes its numbers."""

    mark: str
    value: str
    grouped: bool


class Numbers:
    """This class reads the numbers of one file, which all have the same decimal mark."""

    def __init__(self, mark: DecimalMark, favours_point: bool, every: Callable[[], Iterable[str]]) -> None:
        """`every` gives all of the file's numbers afresh, for a look ahead."""
        self._set = mark != "auto"
        self._mark = {"auto": "", "point": ".", "comma": ","}[mark]
        self._groups = self._set
        self._shown_by = ""
        self._favours_point = favours_point
        self._every = every

    def plain(self, cells: Sequence[str], column: Column) -> Sequence[str]:
        if not column.optional:
            return self._plain(cells, column.type)
        missing = [cell.strip().lower() in _MISSING for cell in cells]
        filled = ["0" if gap else cell for cell, gap in zip(cells, missing, strict=True)]
        numbers = self._plain(filled, column.type)
        return ["" if gap else number for number, gap in zip(numbers, missing, strict=True)]

    def _plain(self, cells: Sequence[str], type_: ColumnType) -> Sequence[str]:
        text = "\n".join(cells) + "\n"
        mark = self._mark if type_ == "decimal" else ""
        if _PLAIN[mark].fullmatch(text) and text.count("\n") == len(cells):
            return text.replace(",", ".").split("\n")[:-1] if mark == "," else cells
        numbers = []
        for row, cell in enumerate(cells):
            try:
                number = self._read(cell, type_)
                numbers.append(_integer(number, cell) if type_ == "integer" else number)
            except ValueError as error:
                raise BadCell(row, str(error)) from error
        return numbers

    def _read(self, cell: str, type_: ColumnType) -> str:
        if len(cell) > MAX_DIGITS:
            raise ValueError(
                f"{shown(cell)} is longer than the {MAX_DIGITS} characters that a number may have"
            )
        if not isinstance(cell, JsonNumber):
            cell = cell.strip()
        if not cell.isascii():
            cell = cell.translate(_LOOKALIKES)
        if (isinstance(cell, JsonNumber) and _JSON_NUMBER.fullmatch(cell)) or (
            _SCIENTIFIC.fullmatch(cell) and not lost_digits(cell)
        ):
            number = Decimal(cell.replace(",", "."))
            return format(number if number else number.copy_abs(), "f")
        forms = _forms(cell)
        if not forms:
            raise ValueError(_why_no_number(cell))
        if witness := _witness(cell, forms):
            self._learn(witness)
            return _plain(forms[witness.mark])
        for written in _NAMES:
            if written in cell:
                return _plain(forms[self._settle(cell, written, type_)])
        return _plain(forms["."])

    def _learn(self, witness: _Witness) -> None:
        if self._mark and witness.mark != self._mark:
            other = (
                f"the setting {setting('decimalMark')} is {_NAMES[self._mark]}"
                if self._set
                else f"{shown(self._shown_by)} in the same file has a {_NAMES[self._mark]}"
            )
            raise ValueError(
                f"{shown(witness.value)} needs the decimal mark to be a {_NAMES[witness.mark]}, but {other}."
                " Write all numbers in the same way"
            )
        self._mark, self._shown_by = witness.mark, self._shown_by or witness.value
        self._groups |= witness.grouped

    def _settle(self, cell: str, written: str, type_: ColumnType) -> str:
        """Return the decimal mark for an ambiguous value such as 1,234."""
        if not self._mark and written == "." and self._favours_point and type_ == "decimal":
            self._learn(_Witness(".", cell, grouped=False))
        # Among decimal points, a lone 1,234 may still be someone's decimal comma. And a whole
        # number that is written 1.000 is suspect whatever the others look like.
        ahead = self._witnesses()
        while not self._groups and (self._mark != written or type_ == "integer"):
            witness = next(ahead, None)
            if witness is None or self._mark not in ("", witness.mark):
                raise ValueError(
                    f"{shown(cell)} could be {cell.replace(written, '.')} or {cell.replace(written, '')}."
                    f" Set {setting('decimalMark')} to point or comma"
                )
            self._learn(witness)
        return self._mark

    def _witnesses(self) -> Iterator[_Witness]:
        for cell in self._every():
            if not isinstance(cell, JsonNumber) and (witness := _witness(cell, _forms(cell.strip()))):
                yield witness


def without_trailing_zeros(numbers: Sequence[str]) -> Sequence[str]:
    return [number.rstrip("0").rstrip(".") if "." in number else number for number in numbers]


def amount(cell: str, mark: str) -> Decimal | None:
    """Return what a cell of any column comes to under this decimal mark, without its currency."""
    found = len(cell) <= MAX_DIGITS and _FORMS[mark].fullmatch(cell.strip("$€£% \xa0"))
    return Decimal(_plain(found)) if found else None


def lost_digits(cell: str) -> bool:
    """Return whether an exponent stands in for the last digits, as in 4.47E+11."""
    found = _SCIENTIFIC.fullmatch(cell)
    return found is not None and int(found["exponent"]) > len(found["fraction"] or "")


def _forms(cell: str) -> dict[str, re.Match[str]]:
    """Return how the cell reads under each decimal mark that fits."""
    return {mark: found for mark, form in _FORMS.items() if (found := form.fullmatch(cell))}


def _witness(cell: str, forms: dict[str, re.Match[str]]) -> _Witness | None:
    if len(forms) != 1:
        return None
    ((mark, found),) = forms.items()
    return _Witness(mark, cell, found["group"] == _OTHER[mark])


def _plain(found: re.Match[str]) -> str:
    whole = found["whole"].replace(found["group"] or " ", "").lstrip("0") or "0"
    number = f"{whole}.{found['fraction']}" if found["fraction"] else whole
    return f"-{number}" if found["sign"] not in "+" and number.strip("0.") else number


def _integer(number: str, cell: str) -> str:
    whole, _, fraction = number.partition(".")
    if fraction.strip("0"):
        raise ValueError(f"{shown(cell)} is not a whole number. Correct it, or make the column a decimal")
    if not -(2**63) <= int(whole) < 2**63:
        raise ValueError(f"{shown(cell)} does not fit in 64 bits. Make the column a decimal, or text")
    return whole


def _why_no_number(cell: str) -> str:
    if cell.lower() in _MISSING:
        found = f"{shown(cell)} is not a number" if cell else "the number is missing"
        return f"{found}. If the column may have gaps, name it in {setting('optional')}"
    if lost_digits(cell):
        return f"{shown(cell)} may have been rounded by a spreadsheet. Write it out in full"
    if "%" in cell:
        return f"{shown(cell)} is a percentage. Write the plain number that is meant, such as 19 or 0.19"
    return f"{shown(cell)} is not a number. Write it with no unit, currency or brackets, such as -1234.5"

"""This module words a fault in a file: where it is, what stands there, and what to do."""

from underway.core import Refused

_SHOWN = 60


def problem(text: str, line: int, column: int | None = None, name: str | None = None) -> Refused:
    place = f"line {line}" + (f", column {column}" if column else "") + (f" ({name})" if name else "")
    return Refused(f"{place}: {text}")


def shown(value: str) -> str:
    return repr(value if len(value) <= _SHOWN else value[:_SHOWN] + "...")


def setting(name: str) -> str:
    """Spell the setting's name both as in the values and as on the command line."""
    flag = "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in name)
    return f"{name} (--{flag})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class BadCell(Exception):
    """A check that sees one column of some rows raises this. The caller that knows their lines reports it."""

    def __init__(self, row: int, text: str, column: int = 0) -> None:
        """`column` is an index among the columns that the check has seen."""
        super().__init__(text)
        self.row = row
        self.column = column

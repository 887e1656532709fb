"""This module finds and removes the differences between texts that look the same."""

import unicodedata
from collections.abc import Sequence

from underway.datasets.tables.impl.problems import BadCell, shown
from underway.datasets.tables.impl.source import Quoted

_UNSEEN = "\ufeff\u200b\u200e\u200f\u202a\u202c\u202d"


def has_invisibles(text: str) -> bool:
    return not text.isascii() and (
        not unicodedata.is_normalized("NFC", text) or any(each in text for each in _UNSEEN + "\xa0")
    )


def tidied(cells: Sequence[str]) -> Sequence[str]:
    if not has_invisibles("".join(cells)):
        return cells
    return [
        cell
        if isinstance(cell, Quoted)
        else unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip(_UNSEEN + " ")
        for cell in cells
    ]


def require_plain_key(cells: Sequence[str]) -> None:
    """Refuse keys with padding or invisible characters, which nobody who looks a row up would type."""
    if not has_invisibles("\n".join(cells)) and list(map(str.strip, cells)) == list(cells):
        return
    for row, cell in enumerate(cells):
        if cell != cell.strip():
            raise BadCell(row, f"the key {shown(cell)} has white space around it. Remove that")
        if unseen := next((each for each in _UNSEEN + "\xa0" if each in cell), None):
            name = unicodedata.name(unseen).lower()
            raise BadCell(row, f"the key {shown(cell)} has an invisible {name}. Type it again")
        if has_invisibles(cell):
            raise BadCell(
                row,
                f"the key {shown(cell)} has an accent apart from its letter, or the like, and would not be"
                " found. Type it again, or save the file in Unicode form NFC",
            )

"""This module chooses which file of a ConfigMap or an image is the dataset."""

from collections.abc import Collection

from underway.core import Refused

_DATA_SUFFIXES = ".csv", ".tsv", ".json"
_LISTED = 5


def choose_file(present: Collection[str], named: str | None, where: str) -> str:
    """Return the file that is named, or else the only file, or the only one that looks like data."""
    data = sorted(name for name in present if name.lower().endswith(_DATA_SUFFIXES))
    candidates = data or sorted(present)
    if named in present or (named is None and len(candidates) == 1):
        return named or candidates[0]
    if not present:
        raise Refused(f"{where} holds no file")
    listed = ", ".join(candidates[:_LISTED]) + (" and more" if len(candidates) > _LISTED else "")
    if named:
        raise Refused(f"{where} has no {named}; it has {listed}")
    raise Refused(f"{where} has {listed}; say which in from.file")

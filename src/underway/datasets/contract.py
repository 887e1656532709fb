"""What the agent and a loader's process agree on."""

import hashlib
from collections.abc import Collection

from msgspec import Struct

from underway.api.datasets import Dataset
from underway.core import Refused
from underway.link import FileReport

CONFIG_MAP_PATH = "/etc/underway/dataset"
REFUSED_EXIT_CODE = 65
"""The data is at fault, so another attempt is unlikely to help."""

_DATA_SUFFIXES = ".csv", ".tsv", ".json"
_LISTED = 5


class Assignment(Struct, frozen=True):
    """What a built-in loader is told, beyond what any loader is."""

    settings: Dataset
    file: FileReport | None


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def choose_file(present: Collection[str], named: str | None, where: str) -> str:
    """The one that is named, or the only one, or the only one that looks like data."""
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

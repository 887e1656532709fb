"""The ledger is what an engine remembers of a dataset, so that a version never changes its meaning."""

from dataclasses import dataclass

import msgspec

from underway.core import Refused

REMEMBERED_VERSIONS = 100
FINGERPRINTED_ROWS = 100_000
"""A larger dataset gets no fingerprint, since the engine reads all of its rows at each read-back."""


class Loaded(msgspec.Struct, frozen=True):
    """This mark is stored in the engine, and changes together with the data."""

    version: str
    checksum: str
    rows: int


History = tuple[Loaded, ...]
"""The most recently loaded version comes first."""


@dataclass(frozen=True)
class Ledger:
    present: Loaded | None = None
    """This is the version that a built-in loader has loaded, if it is still in the engine."""
    history: History = ()

    def remembers(self, version: str) -> bool:
        return any(each.version == version for each in self.history)

    def check(self, name: str, loaded: Loaded) -> None:
        for each in self.history:
            if each.version == loaded.version and each.checksum != loaded.checksum:
                raise Refused(
                    f"version {loaded.version} of {name} was loaded before with other content"
                    f" (checksum {each.checksum[:12]}, now {loaded.checksum[:12]})."
                    " Give the new content a new version"
                )

    def after(self, loaded: Loaded) -> History:
        others = (each for each in self.history if each.version != loaded.version)
        return (loaded, *others)[:REMEMBERED_VERSIONS]


class _Entry(Loaded, frozen=True, omit_defaults=True):
    fingerprint: str | None = None
    """This hashes the rows as stored. Only the latest entry has a fingerprint, so the next load drops it."""


def encoded(history: History, fingerprint: str | None) -> bytes:
    latest, *earlier = history
    return msgspec.json.encode([_Entry(latest.version, latest.checksum, latest.rows, fingerprint), *earlier])


def fingerprint_in(history: bytes | str | None, loaded: Loaded) -> str | None:
    """Return the rows' fingerprint at their load, if that was the latest load and one was noted."""
    try:
        latest, *_ = msgspec.json.decode(history or "", type=list[_Entry])
    except (msgspec.DecodeError, ValueError):
        return None
    return latest.fingerprint if Loaded(latest.version, latest.checksum, latest.rows) == loaded else None

"""What an engine remembers of a dataset, so that a version never changes its meaning."""

from dataclasses import dataclass

from underway.core import Refused
from underway.loading.types import Loaded

REMEMBERED_VERSIONS = 100

History = tuple[Loaded, ...]
"""The most recently loaded comes first."""


@dataclass(frozen=True)
class Ledger:
    present: Loaded | None = None
    """What a built-in loader has put there, if it is still there."""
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

"""This module defines what people may ask of the leading masters."""

from typing import Protocol

from msgspec import Struct

from underway.api import Release, Subdomain
from underway.clusters.link import EngineReport, Fate, Offer
from underway.clusters.placement import QueueEntry
from underway.masters.topology.commands import Answer, Command
from underway.releases.operator import Cleared


class LiveEngine(Struct, frozen=True):
    """These figures of an engine change too often to be kept in a resource."""

    age_s: float
    """The engine was last probed this many seconds ago."""
    position: int | None
    lag: int | None
    """The engine is this far behind the active, in the driver's unit. None means that the lag is unknown."""


class Outlook(Struct, frozen=True, kw_only=True):
    """An outlook holds everything that the masters base their decisions on, at one moment."""

    version: str
    subdomains: tuple[Subdomain, ...]
    reports: dict[str, tuple[EngineReport, ...]]
    """The reports are keyed by sub-domain."""
    fates: dict[str, Fate]
    """Every cluster has an entry here."""
    connected: tuple[str, ...]
    offers: dict[str, Offer]
    closed: dict[str, str]
    """This maps each cluster that makes no offer to the reason."""


class PlanSource(Protocol):
    """A plan source supplies the facts that a plan starts from. Neither call changes anything."""

    async def outlook(self) -> Outlook: ...

    async def check(self, release: Release) -> Cleared: ...


class Subdomains(Protocol):
    def live(self) -> dict[str, LiveEngine]: ...

    def queue(self) -> list[QueueEntry]: ...

    async def ask(self, subdomain: str, command: Command[Answer]) -> Answer: ...

    async def retry(self, subdomain: str, engine: str | None, dataset: str | None) -> list[str]:
        """Retry the engine or the dataset, or all engines and datasets if neither is named.

        Return the names of what was retried. A dataset is named like `s1/pricing`.
        """

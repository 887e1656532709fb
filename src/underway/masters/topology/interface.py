"""What people may ask of the leading masters."""

from typing import Protocol

from msgspec import Struct

from underway.api import Release, Subdomain
from underway.clusters.link import EngineReport, Fate, Offer
from underway.clusters.placement import QueueEntry
from underway.masters.topology.commands import Answer, Command
from underway.releases.operator import Cleared


class LiveEngine(Struct, frozen=True):
    """Figures that change too often to be kept in a resource."""

    age_s: float
    """Since the engine was last probed."""
    position: int | None
    lag: int | None
    """How far it is behind the active, in the driver's unit. None where that is not known."""


class Outlook(Struct, frozen=True, kw_only=True):
    """All that the masters decide on, at one moment."""

    version: str
    subdomains: tuple[Subdomain, ...]
    reports: dict[str, tuple[EngineReport, ...]]
    """By sub-domain."""
    fates: dict[str, Fate]
    """Of every cluster."""
    connected: tuple[str, ...]
    offers: dict[str, Offer]
    closed: dict[str, str]
    """Why each other cluster makes no offer."""


class PlanSource(Protocol):
    """What a plan starts from. Neither call changes anything."""

    async def outlook(self) -> Outlook: ...

    async def check(self, release: Release) -> Cleared: ...


class Subdomains(Protocol):
    def live(self) -> dict[str, LiveEngine]: ...

    def queue(self) -> list[QueueEntry]: ...

    async def ask(self, subdomain: str, command: Command[Answer]) -> Answer: ...

    async def retry(self, subdomain: str, engine: str | None, dataset: str | None) -> list[str]:
        """With neither, all of both. A dataset is returned as s1/pricing."""

"""This module defines the figures and the facts that people may ask of the leading masters."""

from msgspec import Struct

from underway.api import Subdomain
from underway.clusters.link import Fate
from underway.clusters.link.messages import EngineReport, Offer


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

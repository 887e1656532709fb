"""The launch queue, as the subdomain-operators see it, and what it needs of the clusters."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from underway.api import Home, SubdomainSettings
from underway.clusters.link import Offer
from underway.clusters.placement.entries import QueueEntry

ROLE = "launch-queue"


@dataclass(frozen=True)
class Placed:
    """An engine that has a home, whatever its version."""

    engine: str
    cluster: str
    node: str | None
    """None while its launch is in flight, or its cluster is silent."""


@dataclass(frozen=True, kw_only=True)
class Demand:
    """An absolute target: `settings.engines` engines, of which `placed` are there."""

    settings: SubdomainSettings
    placed: tuple[Placed, ...]
    """Without those that have to leave their cluster."""
    next: str | None
    """The engine to find a place for. None while none is short, or an earlier one has yet to come up."""


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The queue's answer to the latest demand."""

    home: Home | None = None
    """For the demand's `next`. The room is held until a demand shows it on a node, or no longer wants it."""
    refusal: str = ""
    """Why there is none, once offers were tried or while it backs off. Empty before the first round."""
    spare: tuple[tuple[str, ...], ...] | None = None
    """With too many engines: all of them in ranks, first those whose loss harms the spread least.

    None until that is known.
    """


class OfferSource(Protocol):
    """The clusters."""

    def clusters(self) -> Mapping[str, str]:
        """Every cluster, with the reason why it takes no new engine now. That is empty where it does."""

    async def offer(self, cluster: str) -> Offer:
        """It may take seconds, and raises `Unavailable` or `Refused`."""


class Launches(Protocol):
    """The queue, as a subdomain-operator needs it."""

    def want(self, subdomain: str, demand: Demand | None) -> Advice:
        """Cheap, and to be repeated at will. None withdraws the sub-domain."""

    def failed(self, subdomain: str, engine: str, why: str) -> None:
        """Its launch has been given up. The next one backs off."""


class LaunchQueue(Launches, Protocol):
    def retry(self, subdomain: str) -> bool:
        """End its backoff. Returns whether it had one."""

    def entries(self) -> list[QueueEntry]:
        """The sub-domains that wait, by name."""

    def changes(self) -> AsyncIterator[str]:
        """Each sub-domain whose task has a new state, and so new advice."""

    async def run(self) -> None: ...

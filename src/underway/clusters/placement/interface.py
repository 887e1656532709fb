"""This module defines what the launch queue is asked, what it shows, and what it needs of the clusters."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from msgspec import Struct

from underway.api import EngineSpec, Home, SubdomainSettings
from underway.clusters.link.messages import Offer

ROLE = "launch-queue"

TaskState = Literal["Matching", "Unmatched", "BackingOff", "Launching", "AwaitingEngine", "Ranking"]


@dataclass(frozen=True)
class Placed:
    """This is an engine that has a home, whatever its version."""

    engine: str
    cluster: str
    node: str | None
    """The node is None while the engine's launch is in flight, or its cluster is silent."""


@dataclass(frozen=True)
class Replacement:
    """The next engine replaces one, for good or as a spare, and must not get a kept volume."""

    cluster: str
    """The engine that it replaces is in this cluster."""
    names: tuple[str, ...]
    """It gets the first of these names that has no volume, whatever the demand calls it."""
    spare: bool = False
    """It is a spare, for which no node is to be added."""
    own_node: bool = False
    """It must not share a node with another engine of the sub-domain."""


@dataclass(frozen=True, kw_only=True)
class Demand:
    """A demand is an absolute target: `settings.engines` engines, of which `placed` are there."""

    settings: SubdomainSettings
    placed: tuple[Placed, ...]
    """Engines that have to leave their cluster, or their volume, are left out."""
    next: str | None
    """This is the engine to find a place for.

    It is None while no engine is missing, or an earlier one has yet to come up.
    """
    replacement: Replacement | None = None


@dataclass(frozen=True, kw_only=True)
class Advice:
    """This is the queue's answer to the latest demand."""

    home: Home | None = None
    """This is the home for the demand's `next` engine.

    The room is held until a demand shows that engine on a node, or no longer wants it.
    """
    refusal: str = ""
    """This says why there is no home, once offers were tried or during a backoff.

    It is empty before the first round.
    """
    surplus: tuple[tuple[str, ...], ...] | None = None
    """If there are too many engines, this ranks them all, first those whose loss harms the spread least.

    It is None until the ranks are known.
    """


class FunnelRow(Struct, frozen=True, kw_only=True):
    """A node counts once, under its earliest reason. The next row processes what this one has left."""

    reason: str
    processed: int
    declined: int


class Decline(Struct, frozen=True, kw_only=True):
    """This names one rule, and what the rule turned down in one cluster."""

    cluster: str
    reason: str
    nodes: tuple[str, ...] = ()
    """These are the first few nodes. There are none if the cluster has offered none."""
    node_count: int = 0


class QueueEntry(Struct, frozen=True, kw_only=True):
    """An entry describes a sub-domain that waits."""

    subdomain: str
    count: int
    """This many engines have yet to be launched."""
    since: str
    state: TaskState
    message: str
    next_attempt: str | None = None
    funnel: tuple[FunnelRow, ...] = ()
    declines: tuple[Decline, ...] = ()
    """These are only the first declines, of `decline_count` in all."""
    decline_count: int = 0


class OfferSource(Protocol):
    """The queue gets the clusters and their offers from this source."""

    def clusters(self) -> Mapping[str, str]:
        """Map every cluster to the reason why it takes no new engine now, or to "" if it takes one."""

    async def offer(self, cluster: str, unplaced: dict[str, EngineSpec] | None = None) -> Offer:
        """Ask the cluster for an offer, and to keep placeholders for just the `unplaced` engines.

        The call may take seconds, and raises `Unavailable` or `Refused`.
        """


class Launches(Protocol):
    """This is the part of the queue that a subdomain-operator needs."""

    def want(self, subdomain: str, demand: Demand | None) -> Advice:
        """State the demand, or withdraw the sub-domain with None. The call is cheap, and may be repeated."""

    def failed(self, subdomain: str, engine: str, why: str) -> None:
        """Report that the engine's launch has been given up. The next launch backs off."""


class LaunchQueue(Launches, Protocol):
    def retry(self, subdomain: str) -> bool:
        """End the sub-domain's backoff. Return whether it had one."""

    def entries(self) -> list[QueueEntry]:
        """List the sub-domains that wait, sorted by name."""

    def changes(self) -> AsyncIterator[str]:
        """Yield each sub-domain whose task has a new state, and so new advice."""

    async def run(self) -> None: ...

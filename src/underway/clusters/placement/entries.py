"""What the queue tells a person."""

from typing import Literal

from msgspec import Struct

TaskState = Literal["Matching", "Unmatched", "BackingOff", "Launching", "AwaitingEngine", "Ranking"]


class FunnelRow(Struct, frozen=True, kw_only=True):
    """A node counts once, under its earliest reason. The next row processes what this one has left."""

    reason: str
    processed: int
    declined: int


class Decline(Struct, frozen=True, kw_only=True):
    """One rule, and what it turned down in one cluster."""

    cluster: str
    reason: str
    nodes: tuple[str, ...] = ()
    """The first few. Empty where the cluster has offered none."""
    node_count: int = 0


class QueueEntry(Struct, frozen=True, kw_only=True):
    """A sub-domain that waits."""

    subdomain: str
    count: int
    """How many engines have yet to be launched."""
    since: str
    state: TaskState
    message: str
    next_attempt: str | None = None
    funnel: tuple[FunnelRow, ...] = ()
    declines: tuple[Decline, ...] = ()
    """The first of `decline_count`."""
    decline_count: int = 0

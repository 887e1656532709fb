"""This module defines what the launch queue shows to a person."""

from typing import Literal

from msgspec import Struct

TaskState = Literal["Matching", "Unmatched", "BackingOff", "Launching", "AwaitingEngine", "Ranking"]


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

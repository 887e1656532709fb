"""These types hold a drill's time limits, its results, and what its plot shows."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Result:
    acknowledged: int
    lost: int
    """This many acknowledged writes were missing at the end."""
    refused: int
    """This many connection attempts were refused or timed out, or were closed unanswered twice running."""
    longest_pause_ms: float
    """This is the longest time in which no client had a write acknowledged."""
    errors: int
    """This many writes were answered with an error."""
    reconnects: int
    closed: int
    """This many connections were closed under a client, or gave it no reply in time."""


class Slot(NamedTuple):
    """A slot sums up the writes that began in one stretch of time. A write lasts until it is acknowledged."""

    at_s: float
    mean_ms: float
    slowest_ms: float


class Interruption(NamedTuple):
    """An interruption lasts from the first write on a lost connection until all clients write again."""

    from_s: float
    to_s: float


class Trace(NamedTuple):
    """A trace holds write latency over time. Its size does not depend on the drill's length."""

    origin_s: float
    """All other times count from this reading of `time.monotonic()`."""
    length_s: float
    slot_s: float
    slots: list[Slot]
    interruptions: list[Interruption]


class Change(NamedTuple):
    """A change of the active was recorded between two readings of `time.monotonic()`."""

    kind: str
    old: str
    new: str
    after_s: float
    before_s: float
    closes: bool = True
    """It closes the clients' connections. A switchover spares those of the relay and of the pool."""


@dataclass(frozen=True)
class Patience:
    start_s: float = 10.0
    """Every client must have its first write acknowledged within this time."""
    reply_s: float = 15.0
    """A client waits this long for a connection, or for a reply."""
    read_back_s: float = 60.0
    delete_s: float = 5.0

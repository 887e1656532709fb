"""What a drill is given, and what it finds."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Result:
    acknowledged: int
    lost: int
    """Acknowledged writes that were missing at the end."""
    refused: int
    """Connection attempts that were refused or timed out, or were closed unanswered twice running."""
    longest_pause_ms: float
    """The longest time with no acknowledged write from any client."""
    errors: int
    """Writes that were answered with an error."""
    reconnects: int


class Slot(NamedTuple):
    """The writes that began in one stretch of time. Each lasts until its client has an acknowledgement."""

    at_s: float
    mean_ms: float
    slowest_ms: float


class Interruption(NamedTuple):
    """From the first write that met a lost connection until all clients had written again."""

    from_s: float
    to_s: float


class Trace(NamedTuple):
    """Write latency over time. Its size does not depend on the drill's length."""

    origin_s: float
    """The `time.monotonic()` from which all other times count."""
    length_s: float
    slot_s: float
    slots: list[Slot]
    interruptions: list[Interruption]


@dataclass(frozen=True)
class Patience:
    start_s: float = 10.0
    """For every client's first acknowledged write."""
    reply_s: float = 15.0
    """For a connection, or for a reply."""
    read_back_s: float = 60.0
    delete_s: float = 5.0

"""This module decides how long an engine that has lost its pod stays stopped."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from underway.api import timestamp

MAX_LOSSES = 5
WINDOW = timedelta(minutes=15)
DISABLED = f"it has lost its pod over {MAX_LOSSES} times, and stays stopped until a retry or a reseed"


def with_loss(losses: Sequence[str], date: datetime) -> tuple[str, ...]:
    """Add a loss to the list. Earlier losses expire only here, so an engine that is disabled stays so."""
    return (*(each for each in losses if date - datetime.fromisoformat(each) < WINDOW), timestamp(date))


def disabled(losses: Sequence[str]) -> bool:
    return len(losses) > MAX_LOSSES


def next_start(losses: Sequence[str]) -> datetime | None:
    """Return when the engine may start: at once after a first loss, then after 2, 4, 8 and 16 seconds."""
    if len(losses) < 2:
        return None
    return datetime.fromisoformat(losses[-1]) + timedelta(seconds=2 ** (len(losses) - 1))


def backing_off(losses: Sequence[str], date: datetime) -> str | None:
    """Return why the engine is not started yet, or None if its backoff is over."""
    if (due := next_start(losses)) and due > date:
        return f"it has lost its pod {len(losses)} times; next start at {timestamp(due)}"
    return None

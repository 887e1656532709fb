"""This module spreads a rollout over time, so that the API server still has time for a failover."""

from underway.api import Wait
from underway.availability import Commit, Step
from underway.core import Clock, RateLimiter
from underway.masters.topology.rollout import can_queue
from underway.masters.topology.situation import Rollout

_QUEUED = Wait(
    "Queued",
    "it waits for its turn, since other sub-domains are being updated first",
    "underway wait",
    patience_s=3600,
)
_WITH_A_SPARE = 3
"""A pair books all its turns before its spare is made, so that no spare stands in the queue."""


def update_rate_limiter(clock: Clock) -> RateLimiter:
    """Return the rate limiter of rollouts, which counts the engines that are updated or seeded."""
    return RateLimiter(clock, per_s=1, burst=20)


class UpdateTurn:
    """This class holds one sub-domain's place in the queue for updates."""

    def __init__(self, rate_limiter: RateLimiter) -> None:
        self._rate_limiter = rate_limiter
        self._due_at: float | None = None
        self._booked_ahead = False

    def left_s(self, now: float) -> float:
        return 0 if self._due_at is None else max(0, self._due_at - now)

    def delay(self, rollout: Rollout, step: Step | None) -> Step | None:
        """Return `step`, or the wait that comes before it."""
        paid = self._booked_ahead and rollout.record.spare is not None
        if step is None or rollout.record.permit or paid:
            self._due_at, self._booked_ahead = None, paid
        if paid or not can_queue(rollout, step):
            return step
        if self._due_at is None:
            self._booked_ahead = isinstance(step, Commit) and step.reason == "SpareWanted"
            self._due_at = self._rate_limiter.book(_WITH_A_SPARE if self._booked_ahead else 1)
        return _QUEUED if rollout.now < self._due_at else step

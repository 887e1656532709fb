"""Spreads a rollout over time. All at once, it would leave the API server no time for a failover."""

from underway.availability import Step, Wait
from underway.core import Clock, Turnstile
from underway.masters.topology.rollout import can_queue
from underway.masters.topology.situation import Rollout

_QUEUED = Wait("Queued", "other sub-domains are ahead of it in the rollout", "underway wait", patience_s=3600)


def update_turnstile(clock: Clock) -> Turnstile:
    """It counts engines."""
    return Turnstile(clock, per_s=1, burst=20)


class UpdateTurn:
    """One sub-domain's place in the line."""

    def __init__(self, turnstile: Turnstile) -> None:
        self._turnstile = turnstile
        self._due_at: float | None = None

    def left_s(self, now: float) -> float:
        return 0 if self._due_at is None else max(0, self._due_at - now)

    def delay(self, rollout: Rollout, step: Step | None) -> Step | None:
        """`step`, or the wait that comes before it."""
        if step is None or rollout.record.permit:
            self._due_at = None
        if not can_queue(rollout, step):
            return step
        if self._due_at is None:
            self._due_at = self._turnstile.book()
        return _QUEUED if rollout.now < self._due_at else step

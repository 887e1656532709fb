"""This module lets callers through at a steady rate, in the order in which they came."""

from underway.core.clock import Clock


class RateLimiter:
    def __init__(self, clock: Clock, *, per_s: float, burst: int) -> None:
        """After a lull, `burst` callers may pass at once."""
        self._clock = clock
        self._gap_s = 1 / per_s
        self._credit_s = (burst - 1) * self._gap_s
        self._next_at = float("-inf")

    def book(self) -> float:
        """Book a turn, and return the time at which the caller may pass. A turn that is not used is lost."""
        at = max(self._next_at, self._clock.now() - self._credit_s)
        self._next_at = at + self._gap_s
        return at

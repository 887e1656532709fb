"""This module times a wait, counting only the time in which the wait was seen to go on."""

from collections.abc import Hashable

from underway.core import Clock

_LONGEST_GAP_S = 10.0


class Stopwatch:
    """A stopwatch counts little of an outage, and starts at zero in a new agent.

    Both can only put a failure off.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._wait: Hashable = None
        self._seen_at = self._waited_s = 0.0

    def waited_s(self, wait: Hashable) -> float:
        """Return how long `wait` has lasted. A wait other than the last one starts again from zero."""
        now = self._clock.now()
        gap_s = min(now - self._seen_at, _LONGEST_GAP_S)
        self._waited_s = self._waited_s + gap_s if wait == self._wait else 0
        self._wait, self._seen_at = wait, now
        return self._waited_s

"""This module spreads work over time, so that no amount of it holds up a failover."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from underway.core.clock import Clock


@dataclass(frozen=True, kw_only=True)
class Pace:
    """A pace says how often to repeat work whose cost grows with the number of items.

    While the interval is within its bounds, the work per second is the same for any number of items.
    """

    shortest_s: float
    longest_s: float
    items_per_s: float

    def interval_s(self, items: int) -> float:
        return min(max(items / self.items_per_s, self.shortest_s), self.longest_s)


class RateLimiter:
    """A rate limiter lets callers through at a steady rate, in the order in which they came."""

    def __init__(self, clock: Clock, *, per_s: float, burst: int) -> None:
        """After a lull, `burst` callers may pass at once."""
        self._clock = clock
        self._gap_s = 1 / per_s
        self._credit_s = (burst - 1) * self._gap_s
        self._next_at = float("-inf")

    def book(self, turns: int = 1) -> float:
        """Book turns, and return the time at which the caller may pass. A turn that is not used is lost."""
        at = max(self._next_at, self._clock.now() - self._credit_s)
        self._next_at = at + turns * self._gap_s
        return at


class LoopBatcher:
    """A batcher lets only a few calls begin in each turn of the event loop.

    Otherwise the first one's time limit would run while all the others begin.
    """

    def __init__(self, per_turn: int) -> None:
        self._per_turn = per_turn
        self._waiting: deque[Callable[[], None]] = deque()

    def soon(self, call: Callable[[], None]) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._release)
        self._waiting.append(call)

    async def turn(self) -> None:
        come = asyncio.Event()
        self.soon(come.set)
        await come.wait()

    def _release(self) -> None:
        due = [self._waiting.popleft() for _ in range(min(self._per_turn, len(self._waiting)))]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._release)
        for call in due:
            call()

"""This module measures how long the process was kept from running, so that no peer is blamed for that."""

import asyncio

from underway.core.clock import Clock

_TICK_S = 0.1


class Lateness:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._past_s = 0.0
        self._due_at: float | None = None

    def total_s(self) -> float:
        """Return the total, which only rises. It includes a stall that the ticker has yet to see."""
        present_s = 0.0 if self._due_at is None else self._clock.now() - self._due_at
        return self._past_s + max(0.0, present_s)

    async def run(self) -> None:
        try:
            while True:
                self._past_s, self._due_at = self.total_s(), self._clock.now() + _TICK_S
                await asyncio.sleep(_TICK_S)
        finally:
            self._past_s, self._due_at = self.total_s(), None

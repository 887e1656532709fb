"""Code gets the time from a clock that is passed to it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Protocol

from underway.core.errors import Unavailable

_TICK_S = 0.1


class Clock(Protocol):
    def now(self) -> float:
        """Return the seconds on a clock that never steps. Only this clock may time a decision."""

    def date(self) -> datetime:
        """Return the date and time of day, for people to read."""


class LoopClock:
    """This clock uses the event loop's time, so it agrees with `asyncio.sleep` and `asyncio.timeout`."""

    def now(self) -> float:
        return asyncio.get_running_loop().time()

    def date(self) -> datetime:
        return datetime.now(UTC)


async def until_set(event: asyncio.Event, at_most_s: float | None) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(at_most_s):
            await event.wait()


class Lateness:
    """This measures how long the process was kept from running, so that no peer is blamed for that."""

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


@contextlib.asynccontextmanager
async def time_limit(seconds: float, failure: str) -> AsyncIterator[None]:
    """Cancel the block after `seconds`, and then raise `Unavailable` with the message `failure`."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Unavailable(failure) from None

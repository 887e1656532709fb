"""Code gets the time from a clock that is passed to it."""

import asyncio
import contextlib
from datetime import UTC, datetime
from typing import Protocol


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

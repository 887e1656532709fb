"""Time, as something that is handed in."""

import asyncio
import contextlib
from datetime import UTC, datetime
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds on a clock that never steps. Only this one may time a decision."""

    def date(self) -> datetime:
        """The time of day, for people to read."""


class LoopClock:
    """The event loop's own time, so that it agrees with `asyncio.sleep` and `asyncio.timeout`."""

    def now(self) -> float:
        return asyncio.get_running_loop().time()

    def date(self) -> datetime:
        return datetime.now(UTC)


async def until_set(event: asyncio.Event, at_most_s: float | None) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(at_most_s):
            await event.wait()

"""Time, as something that is handed in."""

import asyncio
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

"""The end of a process's duties, as opposed to the end of the process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from underway.core.errors import Unavailable


class Terminating(Unavailable):
    """Nothing is created or updated any more."""


class Termination:
    """It is made at the start, and cancelled at most once."""

    def __init__(self) -> None:
        self.begun = False
        self._in_flight: set[asyncio.Timeout] = set()

    def begin(self) -> None:
        self.begun = True
        while self._in_flight:
            self._in_flight.pop().reschedule(0)

    @contextlib.asynccontextmanager
    async def forbidding(self) -> AsyncIterator[None]:
        """For work that creates or updates. It does not start after the beginning, and is cancelled by it."""
        if self.begun:
            raise Terminating("the agent is terminating")
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._in_flight.add(scope)
                try:
                    yield
                finally:
                    self._in_flight.discard(scope)
        except TimeoutError:
            if scope.expired():
                raise Terminating("the agent is terminating") from None
            raise

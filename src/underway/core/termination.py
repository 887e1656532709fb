"""This module ends a process's duties, while the process itself goes on."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from underway.core.errors import Unavailable


class Terminating(Unavailable):
    """The agent is terminating, and creates or updates nothing any more."""


class Termination:
    """A process makes its termination at the start, and begins it at most once."""

    def __init__(self) -> None:
        self.begun = False
        self._in_flight: set[asyncio.Timeout] = set()

    def begin(self) -> None:
        self.begun = True
        while self._in_flight:
            self._in_flight.pop().reschedule(0)

    @contextlib.asynccontextmanager
    async def forbidding(self) -> AsyncIterator[None]:
        """Wrap work that creates or updates. Termination cancels such work, and lets no more of it start."""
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

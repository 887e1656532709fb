"""An actor is an object whose state is touched only by jobs from its mailbox, one at a time."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, TypeVar

from underway.core.errors import Unavailable

T = TypeVar("T")


class Overloaded(Unavailable):
    """The actor's mailbox is full."""


class Mailbox:
    """A mailbox serialises an actor's requests with the actor's own turns of work.

    Requests are closures, so that an operation is spelled once: as a typed method of the actor.
    """

    def __init__(self, owner: str, capacity: int = 64) -> None:
        self._owner = owner
        self._capacity = capacity
        self._requests: deque[tuple[Callable[[], Awaitable[Any]], asyncio.Future[Any]]] = deque()
        self._woken = asyncio.Event()
        self._stopped = False

    def wake(self) -> None:
        """Ask for a turn. All the calls that come before that turn starts give just one turn."""
        self._woken.set()

    async def ask(self, job: Callable[[], Awaitable[T]]) -> T:
        """Run `job` between turns. A job that has begun finishes, even if the caller stops waiting."""
        if self._stopped:
            raise Unavailable(f"{self._owner} has stopped")
        if len(self._requests) >= self._capacity:
            raise Overloaded(f"{self._owner} already has {self._capacity} requests waiting")
        reply: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._requests.append((job, reply))
        self.wake()
        return await reply

    async def serve(self, turn: Callable[[], Awaitable[float | None]]) -> NoReturn:
        """Alternate between requests and turns. A turn returns the longest wait before the next one."""
        self._stopped = False
        try:
            while True:
                self._woken.clear()
                for _ in range(len(self._requests)):
                    await self._answer(*self._requests.popleft())
                wait_s = await turn()
                if self._woken.is_set() or wait_s == 0:
                    await asyncio.sleep(0)
                    continue
                await self._rest(wait_s)
        finally:
            self._stopped = True
            while self._requests:
                self._turn_away(self._requests.popleft()[1])

    async def _rest(self, wait_s: float | None) -> None:
        """Wait on a plain timer: a timeout would cost a cancellation and two exceptions at every turn."""
        alarm = None if wait_s is None else asyncio.get_running_loop().call_later(wait_s, self.wake)
        try:
            await self._woken.wait()
        finally:
            if alarm:
                alarm.cancel()

    async def _answer(self, job: Callable[[], Awaitable[T]], reply: asyncio.Future[T]) -> None:
        if reply.done():
            return
        try:
            result = await job()
            if not reply.done():
                reply.set_result(result)
        except Exception as error:  # noqa: BLE001 - it belongs to the caller
            if not reply.done():
                reply.set_exception(error)
        finally:
            self._turn_away(reply)

    def _turn_away(self, reply: asyncio.Future[Any]) -> None:
        if not reply.done():
            reply.set_exception(Unavailable(f"{self._owner} has stopped"))

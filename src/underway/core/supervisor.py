"""Every task has an owner that outlives it: a supervisor, which starts it again if it dies, or a block."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Self, TypeVar

from underway.core.backoff import Backoff

T = TypeVar("T")

_STEADY_S = 60.0


class Supervisor:
    """A supervisor runs named children until they are stopped. Leaving its `async with` stops them all."""

    def __init__(self) -> None:
        self._children: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop_all()

    async def stop_all(self) -> None:
        await self.stop(*self._children)

    def start(self, name: str, child: Callable[[], Awaitable[object]]) -> None:
        if name in self._children:
            raise ValueError(f"{name} is already running")
        self._children[name] = asyncio.create_task(self._keep_alive(name, child), name=name)

    async def stop(self, *names: str) -> None:
        """Stop these children, and return only when they have ended, so that no successor overlaps them.

        That holds even if the caller is cancelled meanwhile.
        """
        tasks = [self._children.pop(name) for name in names]
        cancellation: asyncio.CancelledError | None = None
        # Libraries have been known to swallow a cancellation, so repeat it.
        while running := [task for task in tasks if task.cancel()]:
            try:
                await asyncio.wait(running, timeout=1)
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation

    async def _keep_alive(self, name: str, child: Callable[[], Awaitable[object]]) -> None:
        log = logging.getLogger(name)
        task = self._children[name]
        backoff = Backoff(steady_s=_STEADY_S)
        while True:
            try:
                await child()
            except asyncio.CancelledError:
                if task.cancelling():
                    raise
                log.exception("awaited something that was cancelled")
            except Exception:
                log.exception("crashed")
            if self._children.get(name) is not task:
                return
            log.error("has ended; starting it again")
            await asyncio.sleep(backoff.next_s())


@contextlib.asynccontextmanager
async def alongside(*work: Coroutine[None, None, T]) -> AsyncIterator[list[asyncio.Task[T]]]:
    """Run `work` as tasks during the block. Then cancel them, and wait until they have ended.

    Unlike in a TaskGroup, a task that fails does not end the block, and its error is not wrapped in a group.
    """
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

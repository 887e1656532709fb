"""The work queue holds only keys, so that a handler can only act on the present state."""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable

from underway.core.backoff import Backoff
from underway.core.errors import Refused, Unavailable


class WorkQueue:
    """A key waits at most once and is never handled twice at a time. Its failures delay no other key."""

    def __init__(self, name: str, handle: Callable[[str], Awaitable[None]], workers: int = 4) -> None:
        self._log = logging.getLogger(name)
        self._handle = handle
        self._workers = workers
        self._ready: asyncio.Queue[str] = asyncio.Queue()
        self._wanted: set[str] = set()
        self._busy: set[str] = set()
        self._retries: dict[str, tuple[Backoff, asyncio.TimerHandle]] = {}

    def add(self, key: str) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._busy:
                self._ready.put_nowait(key)

    async def run(self, *sources: AsyncIterable[str]) -> None:
        """Handle the keys that `sources` yield and those that are added, until cancelled.

        Keys that are unfinished by then wait for the next run.
        """
        try:
            async with asyncio.TaskGroup() as tasks:
                for source in sources:
                    tasks.create_task(self._follow(source))
                for _ in range(self._workers):
                    tasks.create_task(self._work())
        finally:
            for key, (_, timer) in self._retries.items():
                timer.cancel()
                self.add(key)

    async def _follow(self, source: AsyncIterable[str]) -> None:
        async for key in source:
            self.add(key)

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._busy.add(key)
            try:
                await self._attempt(key)
            except asyncio.CancelledError:
                self.add(key)
                raise
            finally:
                self._busy.remove(key)
                if key in self._wanted:
                    self._ready.put_nowait(key)
            await asyncio.sleep(0)

    async def _attempt(self, key: str) -> None:
        backoff = Backoff()
        if key in self._retries:
            backoff, timer = self._retries.pop(key)
            timer.cancel()
        try:
            await self._handle(key)
        except (Unavailable, Refused) as error:
            self._log.warning("%s: %s", key, error, extra={"object": key})
        except Exception:  # noqa: BLE001 - one key's bug must not stop the others
            self._log.exception("%s: crashed", key, extra={"object": key})
        else:
            return
        self._retries[key] = backoff, asyncio.get_running_loop().call_later(backoff.next_s(), self.add, key)

"""This module raises the progress counter in the data.

A write can wait out a pause, so the counter has a connection of its own.
"""

import asyncio
import contextlib
from collections.abc import Mapping

from underway.core import Refused, Unavailable
from underway.drivers.valkey.connection import Client, Command, require
from underway.drivers.valkey.marks import PROGRESS
from underway.drivers.valkey.reading import Reading, fields_of

_RAISE_EVERY_S = 0.2
_REOPEN_S = 2.0
_PATIENCE_S = 30


class Progress:
    def __init__(self, client: Client, log_in: Command) -> None:
        self._client = client
        self.log_in = log_in
        self._work: asyncio.Task[None] | None = None
        self._due_at = 0.0
        self._log_size: int | None = None
        """This was the log's size just after the last raise. A position would not do: pings move that too."""

    def advance(self, reading: Reading) -> None:
        """Raise the counter if that is due. `reading` must have just come over the session's connection."""
        state, now = reading.state, asyncio.get_running_loop().time()
        if not state.writable or state.stamp is None or (self._work and not self._work.done()):
            return
        if now < self._due_at or _log_size(reading.info) == self._log_size:
            return
        if not self._client.is_open:
            # It is used only after the next probe, which shows that no later session has begun.
            self._work = asyncio.create_task(self._open())
            return
        # With the time in it, the count of a history that was given up is passed by the one that went on.
        value = max((state.progress or 0) + 1, reading.time_ms)
        self._due_at = now + _RAISE_EVERY_S
        self._work = asyncio.create_task(self._raise(value))

    async def close(self) -> None:
        work, self._work, self._log_size = self._work, None, None
        if work:
            work.cancel()
            await asyncio.wait([work])
            await self._client.close()

    async def _open(self) -> None:
        try:
            await self._client.open()
            require(await self._client.send([self.log_in]))
        except (Unavailable, Refused):
            await self._client.close()
            self._due_at = asyncio.get_running_loop().time() + _REOPEN_S

    async def _raise(self, value: int) -> None:
        """Write the counter. An engine that refuses this write refuses the applications' writes too."""
        with contextlib.suppress(Unavailable, Refused):
            commands = [PROGRESS.write(str(value)), ("INFO", "persistence")]
            require(replies := await self._client.send(commands, _PATIENCE_S))
            self._log_size = _log_size(fields_of(replies[1]))


def _log_size(info: Mapping[str, str]) -> int:
    return int(info.get("aof_current_size", 0)) + int(info.get("aof_buffer_length", 0))

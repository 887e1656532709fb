"""Raises the counter in the data, and learns how much of it the volume is sure to have.

A write can wait out a pause, and `WAITAOF` a slow disk, so each has a connection that no probe waits for.
"""

import asyncio
import contextlib
from collections.abc import Callable, Mapping

from underway.core import Refused, Unavailable
from underway.drivers.valkey.connection import Command, Line, require
from underway.drivers.valkey.marks import PROGRESS
from underway.drivers.valkey.reading import Reading, fields_of

_RAISE_EVERY_S = 0.2
_REOPEN_S = 2.0
_PATIENCE_S = 40
"""Longer than a fence's pause."""


class Progress:
    def __init__(self, new_line: Callable[[], Line], log_in: Command) -> None:
        self._writer, self._waiter = new_line(), new_line()
        self._log_in = log_in
        self._writing: asyncio.Task[None] | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._due_at = 0.0
        self._log_size: int | None = None
        """Just after the last raise. A position would not do, since pings move that too."""
        self._unstored = 0
        """The writer's last raise, unless that is already waited for."""
        self.stored = 0

    async def advance(self, reading: Reading) -> None:
        """It waits for nothing. `reading` must have just come over the session's own connection."""
        state, now = reading.state, asyncio.get_running_loop().time()
        if state.posture.mode in ("closed", "following"):
            await self.close()
        if not state.writable or state.stamp is None or _busy(self._writing):
            return
        if self._unstored and not _busy(self._waiting):
            # `WAITAOF` is about the last write of its own connection.
            self._writer, self._waiter = self._waiter, self._writer
            self._waiting = asyncio.create_task(self._await_storing(self._waiter, self._unstored))
            self._unstored = 0
        if now < self._due_at or _log_size(reading.info) == self._log_size:
            return
        if not self._writer.is_open:
            # It is used only after the next probe, which shows that no later session has begun.
            self._writing = asyncio.create_task(self._open())
            return
        # With the time in it, the count of a history that was given up is passed by the one that went on.
        value = max((state.progress or 0) + 1, int(reading.info["server_time_usec"]) // 1000)
        self._due_at = now + _RAISE_EVERY_S
        self._writing = asyncio.create_task(self._raise(value))

    async def close(self) -> None:
        """A standby's data may be replaced, so nothing is known to be stored any more."""
        if tasks := [task for task in (self._writing, self._waiting) if task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._writer.close()
            await self._waiter.close()
        self._writing = self._waiting = self._log_size = None
        self._unstored = self.stored = 0

    async def _open(self) -> None:
        self._unstored = 0
        try:
            await self._writer.open()
            require(await self._writer.send([self._log_in]))
        except (Unavailable, Refused):
            await self._writer.close()
            self._due_at = asyncio.get_running_loop().time() + _REOPEN_S

    async def _raise(self, value: int) -> None:
        """An engine that refuses this refuses the applications' writes too."""
        with contextlib.suppress(Unavailable, Refused):
            commands = [PROGRESS.write(str(value)), ("INFO", "persistence")]
            require(replies := await self._writer.send(commands, _PATIENCE_S))
            self._unstored, self._log_size = value, _log_size(fields_of(replies[1]))

    async def _await_storing(self, line: Line, value: int) -> None:
        """Under `appendfsync no` it waits in vain."""
        with contextlib.suppress(Unavailable, Refused):
            require(replies := await line.send([("WAITAOF", 1, 0, _PATIENCE_S * 1000)], _PATIENCE_S + 1))
            if replies[0][0] == 1:
                self.stored = value


def _busy(task: asyncio.Task[None] | None) -> bool:
    return task is not None and not task.done()


def _log_size(info: Mapping[str, str]) -> int:
    return int(info.get("aof_current_size", 0)) + int(info.get("aof_buffer_length", 0))

"""This module keeps work out of a switchover's pause, by doing it before or putting it off."""

import asyncio
import contextlib
import math
import time

from underway.core import Refused, Unavailable
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.server import Server

_EXPECTED_S = 10.0
_PAUSE_S = 0.5
_CHECKPOINT_S = 600.0

# Before the old active confirms a commit, it streams the last WAL file again on each of the two timelines.
_BEGIN_WAL_FILE = """
SELECT pg_switch_wal() FROM pg_walfile_name_offset(pg_current_wal_lsn()) WHERE file_offset > 128 * 1024
"""


class Switchover:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._expected_until = self._pausing_until = -math.inf
        self._checkpoint: asyncio.Task[None] | None = None

    @property
    def pausing(self) -> bool:
        """The engine has just got its new role. Clients are waiting for it, or are logging in again."""
        return time.monotonic() < self._pausing_until

    @property
    def near(self) -> bool:
        """The engine has been prepared lately, or is `pausing`."""
        return self.pausing or time.monotonic() < self._expected_until

    def expect(self) -> None:
        self._expected_until = time.monotonic() + _EXPECTED_S

    def note_new_role(self) -> None:
        if self.near:
            self._expected_until, self._pausing_until = -math.inf, time.monotonic() + _PAUSE_S

    async def write_checkpoint(self, within_s: float, has_room: bool) -> None:
        """Leave little for the shutdown's own checkpoint. A later call waits for the same one."""
        if self._checkpoint is None or self._checkpoint.done():
            self._checkpoint = asyncio.create_task(self._write_checkpoint(has_room))
        await asyncio.wait([self._checkpoint], timeout=within_s)
        if not self._checkpoint.done():
            raise Unavailable(f"{self._server.engine} has yet to finish its checkpoint")

    def stop(self) -> None:
        if self._checkpoint:
            self._checkpoint.cancel()

    async def _write_checkpoint(self, has_room: bool) -> None:
        # Without it the switchover is only slower.
        with contextlib.suppress(Unavailable, Refused):
            async with await Client.open(self._server.target, replication=True) as client:
                if has_room:
                    await client.query(_BEGIN_WAL_FILE)
                await client.query("CHECKPOINT", within_s=_CHECKPOINT_S)

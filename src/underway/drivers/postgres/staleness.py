"""A standby that has been without its source for long turns readers away, since its data only gets older."""

import time

from msgspec.structs import replace

from underway.drivers.postgres.postures import APPLICATION_USER, REPLICATION_USER
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.replay import SMALL_BACKLOG
from underway.drivers.postgres.server import Server


class Staleness:
    def __init__(self, server: Server, most_s: float) -> None:
        self._server = server
        self._most_s = most_s
        self._linked_at = time.monotonic()
        self._to_reach: int | None = None

    async def bound(self, reading: Reading) -> None:
        """Turn readers away from a stale standby, and its followers too, so that they notice in turn."""
        told = reading.told
        if reading.linked or told.posture.mode in ("open", "fenced"):
            self._linked_at = time.monotonic()
            if told.stale and self._caught_up(reading):
                await self._server.tell(replace(told, stale=False))
            return
        self._to_reach = None
        if time.monotonic() - self._linked_at < self._most_s:
            return
        # A closed engine lets nobody in as it is.
        if told.posture.mode == "following" and not told.stale:
            reading = await self._server.tell(replace(told, stale=True))
        if reading.readers or reading.streaming:
            await self._server.line.query(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename IN ({}, {})",
                APPLICATION_USER,
                REPLICATION_USER,
            )

    def _caught_up(self, reading: Reading) -> bool:
        """Compare with where the source was when it came back, as a busy one may always be some way ahead."""
        self._to_reach = self._to_reach or reading.source_end
        return self._to_reach is not None and reading.replayed + SMALL_BACKLOG >= self._to_reach

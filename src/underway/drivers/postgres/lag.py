"""This module deals with a standby that lags, whether in its replay or for want of a source."""

import time

from msgspec.structs import replace

from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server

_SMALL_BACKLOG = 16 * 2**20
_LARGEST_BACKLOG = 64 * 2**20
"""Readers may hold up only this much WAL, whatever `max_standby_streaming_delay` allows them."""
_SWITCHOVER_S = 10.0
_SHORT_READ_S = 1.0

# A cancel would not reach one whose client does not read. A reload wakes replay, which sleeps up to 1 s.
_END_READERS = """
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity JOIN pg_locks USING (pid)
WHERE locktype = 'virtualxid' AND backend_type = 'client backend'
  AND (usename, application_name) <> (current_user, 'underway')
  AND coalesce(xact_start <= clock_timestamp() - make_interval(secs => {}), true);
SELECT pg_reload_conf()
"""


class Replay:
    """This class keeps a standby's replay close behind its WAL, since a promotion waits for all of it."""

    def __init__(self) -> None:
        self._switching_until = 0.0

    def expect_switchover(self) -> None:
        self._switching_until = time.monotonic() + _SWITCHOVER_S

    async def unblock(self, client: Client, reading: Reading) -> None:
        """End the readers that hold up replay, where writers would come to wait for them."""
        if not reading.replay_blocked:
            return
        # Replay is also what starts a WAL receiver again.
        if not (reading.linked and reading.told.joined) or time.monotonic() < self._switching_until:
            await client.query(_END_READERS, 0)
        elif reading.backlog > _LARGEST_BACKLOG:
            await client.query(_END_READERS, _SHORT_READ_S)


class Staleness:
    """A standby that has long been without its source turns readers away, since its data only gets older."""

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
            await self._server.client.query(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE backend_type IN ('client backend', 'walsender') AND usename <> current_user"
            )

    def _caught_up(self, reading: Reading) -> bool:
        """Compare with where the source was when it came back, as a busy one may always be some way ahead."""
        self._to_reach = self._to_reach or reading.source_end
        return self._to_reach is not None and reading.replayed + _SMALL_BACKLOG >= self._to_reach


def replay_warnings(reading: Reading) -> list[str]:
    if reading.replay_blocked:
        return ["a reader holds up the replay of its WAL; a failover or a switchover would end that reader"]
    if reading.backlog > _SMALL_BACKLOG:
        return [f"it has over {_SMALL_BACKLOG >> 20} MiB of WAL to replay, which a failover would wait for"]
    return []

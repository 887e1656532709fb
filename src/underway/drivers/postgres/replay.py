"""This module keeps a standby's replay close behind its WAL, since a promotion waits for all of it."""

import time

from underway.drivers.postgres.connection import Line
from underway.drivers.postgres.reading import Reading

SMALL_BACKLOG = 16 * 2**20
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
    def __init__(self) -> None:
        self._switching_until = 0.0

    def expect_switchover(self) -> None:
        self._switching_until = time.monotonic() + _SWITCHOVER_S

    async def unblock(self, line: Line, reading: Reading) -> None:
        """End the readers that hold up replay, where writers would come to wait for them."""
        if not reading.replay_blocked:
            return
        # Replay is also what starts a WAL receiver again.
        if not (reading.linked and reading.told.joined) or time.monotonic() < self._switching_until:
            await line.query(_END_READERS, 0)
        elif reading.backlog > _LARGEST_BACKLOG:
            await line.query(_END_READERS, _SHORT_READ_S)


def replay_warnings(reading: Reading) -> list[str]:
    if reading.replay_blocked:
        return ["a reader holds up the replay of its WAL; a failover or a switchover would end that reader"]
    if reading.backlog > SMALL_BACKLOG:
        return [f"it has over {SMALL_BACKLOG >> 20} MiB of WAL to replay, which a failover would wait for"]
    return []

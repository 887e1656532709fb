"""This module lets the commits that are under way be answered before a fence closes their connections.

A commit that is cut off is applied all the same, and some drivers then send it again by themselves.
"""

import asyncio
import time

from msgspec.structs import replace

from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server

_DRAIN_S = 0.1
_COMMIT_S = 0.5
"""Commits that already wait for the disk or the partner get this long."""
_POLL_S = 0.001

# A transaction that has been open for long is unlikely to end now, and the shutdown rolls it back.
_UNDER_WAY = """
SELECT count(*), count(*) FILTER (WHERE committing)
FROM pg_stat_activity, LATERAL (
  SELECT wait_event IN ('SyncRep', 'WALWrite', 'WalWrite', 'WalSync', 'WalInitWrite', 'WalInitSync')
) AS each (committing)
WHERE backend_type = 'client backend' AND (usename, application_name) <> (current_user, 'underway') AND (
  committing OR xact_start > now() - interval '1 s' AND (xact_start < {} OR backend_xid IS NOT NULL)
)
"""


async def drain(server: Server, reading: Reading) -> None:
    """Wait briefly for the transactions that are under way.

    From here on, a new transaction that writes ends its connection, and is sure not to be applied.
    """
    if not reading.recent_clients:
        return
    await server.tell(replace(reading.told, draining=True))
    ((told_at,),) = await server.client.query("SELECT now()::text")
    began = time.monotonic()
    while True:
        ((under_way, committing),) = await server.client.query(_UNDER_WAY, told_at)
        if not under_way or time.monotonic() - began >= (_COMMIT_S if committing else _DRAIN_S):
            return
        await asyncio.sleep(_POLL_S)

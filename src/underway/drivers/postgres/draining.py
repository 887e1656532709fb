"""Lets the commits that are under way be answered before a fence closes their connections.

A commit that is cut off is applied all the same, and some drivers then send it again by themselves.
"""

import asyncio
import time

from msgspec.structs import replace

from underway.drivers.postgres.postures import APPLICATION_USER
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server

_DRAIN_S = 0.1
_POLL_S = 0.001

# A transaction that has been open for long is unlikely to end now, and the shutdown rolls it back.
_UNDER_WAY = """
SELECT 1 FROM pg_stat_activity WHERE usename = {} AND (
  wait_event = 'SyncRep'
  OR xact_start > now() - interval '1 s' AND (xact_start < {} OR backend_xid IS NOT NULL)
) LIMIT 1
"""


async def drain(server: Server, reading: Reading) -> None:
    """From here on, a new transaction that writes ends its connection, and is sure not to be applied."""
    if not reading.recent_clients:
        return
    await server.tell(replace(reading.told, draining=True))
    ((began,),) = await server.line.query("SELECT now()::text")
    deadline = time.monotonic() + _DRAIN_S
    while await server.line.query(_UNDER_WAY, APPLICATION_USER, began) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_S)

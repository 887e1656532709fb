"""This module closes the clients' sessions between their transactions, ahead of a fence.

A commit that is cut off is applied all the same, and some drivers then send it again by themselves.
"""

import asyncio
import time

from msgspec.structs import replace

from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server

_DRAIN_S = 0.5
_COMMIT_S = 0.75
"""Commits that already wait for the disk or the partner get this long."""
_SPARE_IDLE_S = 0.02
"""A short drain leaves quiet sessions to the shutdown, whose signal would wait for a core behind them."""
_POLL_S = 0.001

# While this is open, a transaction that is serializable, read only and deferrable waits for its snapshot.
_HOLD_SNAPSHOTS = "BEGIN ISOLATION LEVEL SERIALIZABLE READ WRITE; SELECT clock_timestamp()::text"

# Each signal can cost us the core, so a session's wait event is read again just before its own.
# A statement that has only just begun may be a commit that does not wait yet.
# A transaction that has been open for a second is unlikely to end now.
# A session may also wait for a snapshot after its commit, with the answer unsent, as to read notifications.
_END_SESSIONS = """
SELECT pg_stat_clear_snapshot();
WITH drain (held, began, patient, sparing) AS (SELECT {}::timestamptz, {}::timestamptz, {}, {})
SELECT pid, answering, CASE
  WHEN answering THEN false
  WHEN wait_event IN ('SyncRep', 'WALWrite', 'WalWrite', 'WalSync', 'WalInitWrite', 'WalInitSync') THEN false
  WHEN working AND query_start > statement_timestamp() - interval '20 ms' THEN false
  WHEN (working OR unfinished) AND patient AND coalesce(xact_start, began) > began - interval '1 s' THEN false
  WHEN working OR EXISTS (
    SELECT FROM pg_stat_get_activity(seen.pid)
    WHERE wait_event IN ('ClientRead', 'ClientWrite', 'SafeSnapshot')
  ) THEN pg_terminate_backend(pid) IS NOT NULL
  ELSE false
END
FROM drain, pg_stat_get_activity(NULL) AS seen, LATERAL (
  SELECT (state LIKE 'idle%' OR wait_event IN ('ClientRead', 'SafeSnapshot')) IS NOT TRUE,
    (xact_start < began OR backend_xid IS NOT NULL) AND wait_event IS DISTINCT FROM 'SafeSnapshot',
    (wait_event = 'SafeSnapshot' AND (query_start < held OR query ~* '(^|;)\\s*(commit|end)\\M')) IS TRUE
) AS session (working, unfinished, answering)
WHERE backend_type = 'client backend' AND pid <> ALL({}::int[])
  AND (usesysid, application_name) <> (to_regrole(current_user), 'underway')
  AND (sparing AND state = 'idle' AND state_change < began - interval '0.1 s') IS NOT TRUE
"""


async def drain(server: Server, reading: Reading) -> None:
    """Wait briefly for the transactions that are under way, and end each session once it has none.

    From here on, a new transaction waits before it has done anything, and is ended as by the shutdown. One
    that has chosen its own isolation level does not wait, but cannot write. They wait for as long as the
    server's connection stays open, which is left in a transaction and must be closed.
    """
    client = server.client
    ((held_at,),) = await client.query(_HOLD_SNAPSHOTS)
    await server.load(replace(reading.told, draining=True))
    ((told_at,),) = await client.query("SELECT clock_timestamp()::text")
    began = time.monotonic()
    ended: list[int] = []
    while (waited_s := time.monotonic() - began) < _COMMIT_S:
        sessions = await client.query(
            _END_SESSIONS, held_at, told_at, waited_s < _DRAIN_S, waited_s < _SPARE_IDLE_S, ended
        )
        if all(gone for *_, gone in sessions):
            return
        ended += [pid for pid, _, gone in sessions if gone]
        if any(answering for _, answering, _ in sessions):
            # They wait only for the transaction that was open when they began to.
            await client.query(f"ROLLBACK; {_HOLD_SNAPSHOTS}")
        await asyncio.sleep(_POLL_S)

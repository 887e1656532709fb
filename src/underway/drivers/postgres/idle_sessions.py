"""This module closes sessions between their transactions, with the error of a shutdown."""

from collections.abc import Sequence

from underway.drivers.postgres.connection import Client

# The list is as of the statement's start, so it is kept short, and those that last spoke come first.
# A consumer of a slot is never idle, but goes on from its slot. A standby connects to no database.
_CLOSE = """
WITH theirs AS (
  SELECT pid, state_change, activity.state = 'idle' AND backend_type = 'client backend'
    OR sender.state IS NOT DISTINCT FROM 'streaming' AS idle
  FROM pg_stat_activity AS activity LEFT JOIN pg_stat_get_wal_senders() AS sender USING (pid)
  WHERE client_addr = ANY({}::inet[]) AND datid IS NOT NULL
    AND (usename, application_name) <> (current_user, 'underway')
), first AS (SELECT pid FROM theirs WHERE idle ORDER BY state_change DESC LIMIT 100)
SELECT (SELECT count(*) FROM theirs), count(pg_terminate_backend(pid)) FROM first
"""


async def close_idle(client: Client, hosts: Sequence[str]) -> int:
    ((found, closed),) = await client.query(_CLOSE, list(hosts))
    return int(found - closed)

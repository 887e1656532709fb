"""This module reads how much a server is used, for the metrics.

`pg_database_size` looks at every file, and would hold up the probes of a large database. So the server runs
`du` in the background, and a later reading finds the result.
"""

import re

from underway.drivers.postgres.connection import Declined
from underway.drivers.postgres.server import Server
from underway.drivers.state import DatabaseUsage, SlotUsage, Usage

_MOST = 100
"""Only this many databases and slots get figures, since each has series of its own."""
_MEASURE_EVERY_S = 30
_OVERDUE_S = 900
"""After this long, a measurement is taken to be lost, and its predecessor to be out of date."""

_SERVER = """
SELECT count(*), current_setting('max_connections')::int,
       coalesce(extract(epoch FROM now() - min(xact_start)), 0)::float8,
       pg_read_file({0} || '/sizes', true),
       extract(epoch FROM now() - (pg_stat_file({0} || '/sizes', true)).modification)::float8,
       extract(epoch FROM now() - (pg_stat_file({0} || '/sizes.new', true)).modification)::float8
FROM pg_stat_get_activity(NULL) WHERE backend_type = 'client backend'
"""
# A name is in the encoding of the database in which it was typed, so it is read as bytes.
_DATABASES = """
SELECT oid::text, textsend(datname::text), pg_stat_get_db_numbackends(oid),
       pg_stat_get_db_xact_commit(oid), pg_stat_get_db_xact_rollback(oid), pg_stat_get_db_deadlocks(oid),
       pg_stat_get_db_blocks_hit(oid), pg_stat_get_db_blocks_fetched(oid)
FROM pg_database WHERE NOT datistemplate ORDER BY pg_database.oid LIMIT {}
"""
_SLOTS = """
SELECT slot_name, active, greatest(0, CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                                           ELSE pg_current_wal_lsn() END - restart_lsn)::bigint AS held
FROM pg_get_replication_slots() ORDER BY held DESC LIMIT {}
"""
_SIZE = re.compile(r"^(\d+)\s+(\S+)$", re.MULTILINE)


async def usage_of(server: Server) -> Usage | None:
    """Return None if the server declines, since its other vitals matter more."""
    try:
        return await _read(server)
    except Declined:
        return None


async def _read(server: Server) -> Usage:
    client = server.client
    ((connections, most, longest_s, measured, age_s, begun_s),) = await client.query(_SERVER, server.run)
    if (age_s is None or age_s >= _MEASURE_EVERY_S) and (begun_s is None or begun_s >= _OVERDUE_S):
        await _measure(server)
    fresh = measured and age_s is not None and age_s < _OVERDUE_S
    sizes = {path: int(kibibytes) * 1024 for kibibytes, path in _SIZE.findall(measured if fresh else "")}
    databases = await client.query(_DATABASES, _MOST)
    return Usage(
        connections=connections,
        max_connections=most,
        longest_transaction_s=max(0.0, longest_s),
        size=sum(sizes.values()) or None,
        databases=tuple(
            DatabaseUsage(
                name=name.decode(errors="backslashreplace"),
                size=sizes.get(f"base/{oid}"),
                connections=backends,
                commits=commits,
                rollbacks=rollbacks,
                deadlocks=deadlocks,
                blocks_hit=hit,
                blocks_read=fetched - hit,
            )
            for oid, name, backends, commits, rollbacks, deadlocks, hit, fetched in databases
        ),
        slots=tuple(SlotUsage(*row) for row in await client.query(_SLOTS, _MOST)),
    )


async def _measure(server: Server) -> None:
    # `du` fails if a file goes while it looks, and its figures are good all the same.
    sizes = f"{server.run}/sizes"
    await server.client.run_openly(
        f": >{sizes}.new\n"
        f"(du -sk base/* pg_wal/ >{sizes}.new || :; mv {sizes}.new {sizes}) </dev/null >/dev/null 2>&1 &"
    )

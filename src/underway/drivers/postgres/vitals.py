"""This module reports on a server's memory, its settings, and the WAL that it keeps or has yet to replay."""

import re

from underway.drivers.postgres.archiving import archive_warnings
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.replay import replay_warnings
from underway.drivers.postgres.server import Server
from underway.drivers.state import Vitals

# This reads the container's own cgroup, v1 or v2. The page cache is left out: it yields to any demand.
_MEMORY = """
SELECT coalesce(pg_read_file('/sys/fs/cgroup/memory.stat', true),
                pg_read_file('/sys/fs/cgroup/memory/memory.stat', true), ''),
       pg_read_file({} || '/floor.conf'),
       coalesce(pg_read_file('postgresql.auto.conf', true), '')
"""
_SLOTS = """
SELECT slot_name FROM pg_replication_slots
WHERE safe_wal_size < pg_size_bytes(current_setting('max_slot_wal_keep_size')) / 2
"""


async def vitals_of(server: Server, reading: Reading) -> Vitals:
    ((memory, floor, altered),) = await server.line.query(_MEMORY, server.run)
    figures = dict(line.split() for line in memory.splitlines())
    filling = {name for (name,) in await server.line.query(_SLOTS)}
    warnings = [
        f"{name} stays at {value}, since a standby cannot start with less; say so in config"
        for name, _, value in map(str.split, floor.splitlines())
    ]
    if names := ", ".join(re.findall(r"^\s*([\w.]+)", altered, re.MULTILINE)):
        warnings.append(
            f"ALTER SYSTEM has set {names}, which outranks config; empty its file pgdata/postgresql.auto.conf"
        )
    warnings += replay_warnings(reading) + await archive_warnings(server.line, reading)
    if reading.told.stale:
        warnings.append("it turns readers away until it has caught up with its source")
    for slot, engine in reading.told.slots.items():
        if reading.slots.get(slot):
            warnings.append(f"{engine} has been away past max_slot_wal_keep_size, and will copy afresh")
        elif slot in filling:
            warnings.append(f"the WAL that is kept for {engine} is over half of max_slot_wal_keep_size")
    if reading.copy and reading.copy.startswith("no-room"):
        remedy = "reseed it, and then " if reading.stamp else ""
        warnings.append(
            f"its volume has no room for a new copy; grow it, or {remedy}delete its folders set-aside*,"
            " which gives up what only it has"
        )
    return Vitals(
        memory_used=sum(int(figures.get(name, 0)) for name in ("anon", "rss", "shmem")),
        memory_limit=None,
        # A server that cannot write its WAL stops.
        storage_failing=False,
        followers=len(set(reading.streaming.values()) & set(reading.told.posture.followers)),
        warnings=tuple(warnings),
    )

"""This module reports on a server's memory, volume and settings, and on the WAL that it holds."""

import contextlib
import re
import time

from underway.drivers.postgres.archiving import archive_warnings
from underway.drivers.postgres.connection import Declined
from underway.drivers.postgres.lag import replay_warnings
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.usage import usage_of
from underway.drivers.state import Obstacle, Vitals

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

_MEASURE_EVERY_S = 1.0
_WAL_FILE = 4 * 2**20
"""The volume counts as full below this size, since a server that cannot begin its next WAL file stops."""


async def vitals_of(server: Server, reading: Reading) -> Vitals:
    ((memory, floor, altered),) = await server.client.query(_MEMORY, server.run)
    figures = dict(line.split() for line in memory.splitlines())
    filling = {name for (name,) in await server.client.query(_SLOTS)}
    warnings = [
        f"{name} stays at {value}, since a standby cannot start with less; say so in config"
        for name, _, value in map(str.split, floor.splitlines())
    ]
    if names := ", ".join(re.findall(r"^\s*([\w.]+)", altered, re.MULTILINE)):
        warnings.append(
            f"ALTER SYSTEM has set {names}, which outranks config; empty its file pgdata/postgresql.auto.conf"
        )
    warnings += replay_warnings(reading) + await archive_warnings(server.client, reading)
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
        usage=await usage_of(server),
    )


class DiskWatch:
    """This watch finds if the volume has room for a write. SQL cannot tell, so the server runs `stat`."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._due_at = 0.0
        self.obstacle: Obstacle | None = None

    async def measure_if_due(self) -> None:
        if time.monotonic() < self._due_at:
            return
        self._due_at = time.monotonic() + _MEASURE_EVERY_S
        file = f"{self._server.run}/room"
        with contextlib.suppress(Declined):
            ((text,),) = await self._server.client.query(
                "COPY (SELECT WHERE false) TO PROGRAM {}; SELECT pg_read_file({})",
                f"exec stat -f -c '%a %S %d %c' . >{file}",
                file,
            )
            free_blocks, block, free_inodes, inodes = map(int, text.split())
            # Some file systems have no count of inodes.
            full = free_blocks * block < _WAL_FILE or (inodes > 0 and free_inodes == 0)
            self.obstacle = Obstacle("DiskFull", "its volume is full") if full else None

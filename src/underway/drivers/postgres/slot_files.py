"""This module brings the files of logical slots from a source to a standby, which reads them at a start.

A slot needs its state, the WAL from where it begins to decode, and the snapshot of that place. Without the
snapshot, decoding would silently pass over transactions until it has built a new one.
"""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from underway.drivers.postgres.connection import Client, Declined
from underway.drivers.postgres.launch import script
from underway.drivers.postgres.slots import Slot, logical_slots

_STAGE = "pg_replslot/underway.tmp"
"""The server deletes this folder when it starts, and no base backup has it."""
CLEAR_STAGE = f"rm -rf {_STAGE}"

_CHUNK = 2**19
_FILES_AT_ONCE = 16
_SPARE_KIB = 32 * 1024
_TRANSFER_S = 30.0
_CHECKPOINT_S = 600.0

_WAL = """
SELECT name, size, (('x' || substr(name, 9, 8))::bit(32)::bigint << 32)
  + ('x' || substr(name, 17))::bit(32)::bigint * size AS start
FROM pg_ls_dir('pg_wal') AS name, pg_size_bytes(current_setting('wal_segment_size')) AS size
WHERE name ~ '^[0-9A-F]{{24}}$'
"""
_READ = r"SELECT translate(encode(pg_read_binary_file({}, {}, {}), 'base64'), E'\n', '')"
# The state is saved a moment after it has changed in memory.
_STATE = r"""
SELECT encode(state, 'base64') FROM pg_read_binary_file({}) AS state
WHERE position({} IN state) > 0 OR position({} IN state) > 0
"""


async def wal_start(client: Client) -> int:
    """Return the position at which the server's oldest WAL file begins."""
    ((start,),) = await client.query(f"SELECT min(start) FROM ({_WAL}) AS files")
    return int(start)


def install_script(run: str) -> str:
    """Return the script that moves what is staged into place. The server must then restart."""
    return f"""\
move() {{ to=$1; shift; [ ! -e "$1" ] || mv "$@" "$to"; }}
move pg_wal/archive_status {_STAGE}/archive_status/*
move pg_wal {_STAGE}/wal/*
move pg_logical/mappings {_STAGE}/mappings/*
{_place_snapshots(run)}
move pg_replslot {_STAGE}/slots/*
"""


def finish_script(run: str) -> str:
    """Return the script for after the restart, whose checkpoint may have deleted the snapshots."""
    return f"{_place_snapshots(run)}\nrm -rf {run}/snapshots"


def _place_snapshots(run: str) -> str:
    return f"""\
for file in {run}/snapshots/*.snap; do
  to=pg_logical/snapshots/${{file##*/}}
  [ ! -e "$file" ] || [ -e "$to" ] || {{ cp "$file" "$to.tmp"; sync "$to.tmp"; mv "$to.tmp" "$to"; }}
done"""


@dataclass(frozen=True)
class Stage:
    """The stage holds the files until the restart. What is there already is not fetched again."""

    own: Client
    source: Client
    run: str

    async def fill(self, slots: Mapping[str, Slot]) -> list[str]:
        """Fetch more of what `slots` need, and return the names of those that can now be installed."""
        # The restart's own checkpoint then has little to write, and no WAL to delete.
        await self.own.query("CHECKPOINT", within_s=_CHECKPOINT_S)
        await self.own.run(
            f"rm -rf {_STAGE}/slots\nmkdir -p {self.run}/snapshots {_STAGE}\n"
            f"cd {_STAGE}\nmkdir -p slots wal archive_status mappings"
        )
        if not await self._fetch_wal(min(slot.restart for slot in slots.values())):
            return []
        await self._fetch_mappings()
        return [name for name in slots if await self._fetch_slot(name)]

    async def _fetch_wal(self, restart: int) -> bool:
        """Fetch some of the WAL that is older than the standby's own, and return whether all is there."""
        needed = await self.source.query(
            f"SELECT name, size FROM ({_WAL}) AS files WHERE start + size > {{}} AND start < {{}} ORDER BY 1",
            restart,
            await wal_start(self.own),
        )
        staged = await _names(self.own, f"{_STAGE}/wal")
        lacking = [(name, size) for name, size in needed if name not in staged]
        if lacking:
            await self._require_room(sum(size for _, size in lacking))
        for name, _ in lacking[:_FILES_AT_ONCE]:
            # Archiving it is the business of the engine that wrote it.
            await self.own.run(f": >{_STAGE}/archive_status/{name}.done")
            await self._fetch(f"pg_wal/{name}", f"{_STAGE}/wal/{name}")
        return len(lacking) <= _FILES_AT_ONCE

    async def _require_room(self, size: int) -> None:
        try:
            await self.own.run(f"{script('volume.sh')}has_room {size // 1024 + _SPARE_KIB}")
        except Declined:
            await self.own.run(CLEAR_STAGE)
            raise Declined("its volume has no room for the WAL that the slot holds") from None

    async def _fetch_mappings(self) -> None:
        """Fetch what decoding needs to get past a VACUUM FULL of a catalog."""
        folder = "pg_logical/mappings"
        for name in await _names(self.source, folder) - await _names(self.own, folder):
            await self._fetch(f"{folder}/{name}", f"{_STAGE}/mappings/{name}")

    async def _fetch_slot(self, name: str) -> bool:
        if (before := (await logical_slots(self.source)).get(name)) is None:
            return False
        # A new slot has no snapshot there, and builds one just as it did when it was created.
        snapshot = f"{before.restart >> 32:X}-{before.restart & 0xFFFFFFFF:X}.snap"
        if snapshot in await _names(self.source, "pg_logical/snapshots"):
            await self._fetch(f"pg_logical/snapshots/{snapshot}", f"{self.run}/snapshots/{snapshot}")
        restart = before.restart.to_bytes(8, "little")
        state = await self.source.query(_STATE, f"pg_replslot/{name}/state", restart, restart[::-1])
        after = (await logical_slots(self.source)).get(name)
        if not state or after is None or not await self._replayed(after.confirmed):
            return False
        folder = shlex.quote(f"{_STAGE}/slots/{name}")
        await self.own.run(
            f"mkdir {folder}\necho {shlex.quote(state[0][0])} | base64 -d >{folder}/state\n"
            f"sync {folder}/state {folder}"
        )
        return True

    async def _replayed(self, position: int) -> bool:
        """Wait a moment for the standby to get that far. A copy that is ahead of its WAL would skip some."""
        for _ in range(20):
            if await self.own.query("SELECT 1 WHERE pg_last_wal_replay_lsn() - '0/0' >= {}", position):
                return True
            await self.own.query("SELECT pg_sleep(0.05)")
        return False

    async def _fetch(self, path: str, to: str) -> None:
        """Copy a file in pieces, so that the agent's other work goes on."""
        part = shlex.quote(f"{to.rpartition('/')[0]}/.part")
        ((size,),) = await self.source.query("SELECT size FROM pg_stat_file({})", path)
        for offset in range(0, max(size, 1), _CHUNK):
            ((text,),) = await self.source.query(_READ, path, offset, _CHUNK, within_s=_TRANSFER_S)
            program = f"base64 -d {'>>' if offset else '>'}{part}"
            await self.own.query("COPY (SELECT {}) TO PROGRAM {}", text, program, within_s=_TRANSFER_S)
        await self.own.run(f"sync {part}\nmv {part} {shlex.quote(to)}")


async def _names(client: Client, folder: str) -> set[str]:
    return {name for (name,) in await client.query("SELECT pg_ls_dir({})", folder)}

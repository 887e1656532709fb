"""This module keeps a copy of each of the source's logical slots on a standby.

PostgreSQL's own synchronization is not used. Its copy is not ready until the consumer moves on, does not
reach the standby of a standby, and cannot be dropped.
"""

import asyncio
import contextlib
import logging
import time

from msgspec.structs import replace

from underway.core import Refused, Unavailable
from underway.drivers.postgres.connection import Client, Declined
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.slot_files import CLEAR_STAGE, Stage, finish_script, install_script, wal_start
from underway.drivers.postgres.slots import differences, lasting, logical_slots

_EVERY_S = 0.5
_REST = 4
"""Advancing reads the WAL again from where decoding begins, and then rests this many times as long."""
_LONGEST_REST_S = 30.0
_ADVANCE_S = 600.0
_REINSTALL_S = 30.0
"""A copy that does not last must not keep the standby restarting."""
_WARN_AFTER_S = 10.0

_ADVANCE = """
SELECT pg_replication_slot_advance(slot_name, goal)
FROM pg_replication_slots, least('0/0'::pg_lsn + {}, pg_last_wal_replay_lsn()) AS goal
WHERE slot_name = {} AND NOT active AND confirmed_flush_lsn < goal AND pg_is_in_recovery()
"""
_DROP = """
SELECT CASE WHEN active THEN pg_terminate_backend(active_pid)::text
  ELSE pg_drop_replication_slot(slot_name)::text END
FROM pg_replication_slots WHERE slot_name = {} AND pg_is_in_recovery()
"""
_ROOM = """
SELECT current_setting('wal_level') = 'logical', current_setting('max_replication_slots')::int - count(*)
FROM pg_replication_slots
"""


class SlotCopies:
    """The work is done in rounds beside the probes, since the source may be frozen."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connections = contextlib.AsyncExitStack()
        self._source: Client | None = None
        self._own: Client | None = None
        self._round: asyncio.Task[list[str]] | None = None
        self._due_at = 0.0
        self._staging = self._redialling = False
        self._missing_since: dict[str, float] = {}
        self._installed_at: dict[str, float] = {}
        self._failed: set[str] = set()
        self._problem = ""

    @property
    def warnings(self) -> list[str]:
        return [
            f"it has no copy of the slot {name}, which a failover would lose{self._because}"
            for name, since in self._missing_since.items()
            if time.monotonic() - since >= _WARN_AFTER_S
        ]

    @property
    def _because(self) -> str:
        return f": {self._problem}" if self._problem else ""

    async def keep(self, own: Reading) -> bool:
        """Take the next step, if there is one. Return whether the server has been restarted."""
        if self._round and not self._round.done():
            return False
        ended, self._round = self._round, None
        staged, source = ended.result() if ended else [], own.told.posture.source
        if source is None or not (own.linked and own.told.joined):
            return False
        if staged:
            await self._install(own, staged)
        elif time.monotonic() >= self._due_at:
            self._round = asyncio.create_task(self._try_round(source, own.decoding))
        return bool(staged)

    async def require(self, own: Reading, source: Client) -> None:
        """Raise unless every slot of the source would outlast a switchover to this standby."""
        theirs = await logical_slots(source)
        if not lasting(theirs):
            return
        client = self._server.client
        if missing := differences(await logical_slots(client), theirs, await wal_start(client)).missing:
            await self.keep(own)
            raise Unavailable(
                f"{own.engine} has no copy of the slot {missing[0]} yet{self._because}; try again,"
                " or give the slot up with pg_drop_replication_slot"
            )

    def redial(self) -> None:
        """Have the next round connect anew. The present connection may be keeping a gateway from leaving."""
        self._redialling = True

    async def forget(self) -> None:
        """Let go of the source, and of any copy that is being advanced, which its consumer may now want."""
        busy = self._own if self._round and not self._round.done() else None
        await self.close()
        self._due_at, self._missing_since, self._installed_at, self._problem = 0.0, {}, {}, ""
        if busy:
            await self._server.client.query("SELECT pg_terminate_backend({})", busy.pid)
        with contextlib.suppress(Declined):
            await self._clear_stage(self._server.client)

    async def close(self) -> None:
        running, self._round = self._round, None
        if running:
            running.cancel()
            await asyncio.wait([running])
        await self._disconnect()

    async def _install(self, own: Reading, names: list[str]) -> None:
        self._log(f"restarting, to take up its copy of the slot {', '.join(names)}")
        await self._disconnect()
        self._installed_at |= dict.fromkeys(names, time.monotonic())
        self._staging = False
        told = replace(own.told, decoding=True)
        await self._server.restart("standby", told, first=install_script(self._server.run))
        await self._server.restarted()

    async def _try_round(self, source: str, decoding: bool) -> list[str]:
        self._due_at = time.monotonic() + _EVERY_S
        try:
            return await self._match(source, decoding)
        except Declined as error:
            self._problem = str(error)
        except (Unavailable, Refused):
            await self._disconnect()
        return []

    async def _match(self, address: str, decoding: bool) -> list[str]:
        """Drop, advance and fetch copies. Return the names of those that are staged."""
        if self._redialling:
            self._redialling = False
            await self._disconnect()
        if self._source is None:
            opened = await Client.open(self._server.target_of(address), replication=True)
            self._source = await self._connections.enter_async_context(opened)
        theirs = await logical_slots(self._source)
        if not (theirs or decoding or self._staging):
            self._missing_since, self._installed_at = {}, {}
            return []
        if self._own is None:
            self._own = await self._connections.enter_async_context(self._server.side_client())
            # Each advance would write a dozen lines.
            await self._own.query("SET log_min_messages = fatal")
            await self._own.run(finish_script(self._server.run))
        own, began = self._own, time.monotonic()
        found = differences(await logical_slots(own), theirs, await wal_start(own))
        self._missing_since = {name: self._missing_since.get(name, began) for name in found.missing}
        self._installed_at = {
            name: at
            for name, at in self._installed_at.items()
            if name in theirs and began - at < _REINSTALL_S
        }
        for name in found.stale:
            await own.query(_DROP, name)
        await self._advance(own, found.behind)
        # The active turns `failover` on within a moment, and a copy must have it.
        ready = [name for name in found.missing if theirs[name].failover and name not in self._installed_at]
        room, problem = await _room(own, len(ready))
        staged = []
        if not (fitting := {name: theirs[name] for name in ready[:room]}):
            await self._clear_stage(own)
        elif not found.stale:
            self._staging = True
            staged = await Stage(own, self._source, self._server.run).fill(fitting)
        self._problem = problem
        return staged

    async def _advance(self, own: Client, behind: dict[str, int]) -> None:
        began, failed, self._failed = time.monotonic(), self._failed, set()
        for name, position in behind.items():
            try:
                await own.query(_ADVANCE, position, name, within_s=_ADVANCE_S)
            except Declined as error:
                self._failed.add(name)
                # If it is no passing error, the consumer would meet it too.
                if name in failed:
                    self._log(f"dropping its copy of the slot {name}, which cannot be advanced: {error}")
                    await own.query(_DROP, name)
        now = time.monotonic()
        self._due_at = max(self._due_at, now + min(_LONGEST_REST_S, _REST * (now - began)))

    async def _clear_stage(self, own: Client) -> None:
        if self._staging:
            self._staging = False
            await own.run(CLEAR_STAGE)

    def _log(self, text: str) -> None:
        engine = self._server.engine
        logging.getLogger("engine-operator").info("%s: %s", engine, text, extra={"engine": engine})

    async def _disconnect(self) -> None:
        self._source = self._own = None
        await self._connections.aclose()


async def _room(own: Client, wanted: int) -> tuple[int, str]:
    """Return with how many more slots the standby could still start, and why that is too few, if it is."""
    ((logical, room),) = await own.query(_ROOM)
    if not logical:
        return 0, "config.wal_level must be logical"
    return room, "config.max_replication_slots must be higher" if room < wanted else ""

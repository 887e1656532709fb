"""This module gets a standby to stream from its source: as it is, after a rewind, or after a base backup."""

import asyncio
import contextlib
import logging
import shlex
import time

from msgspec.structs import replace

from underway.core import Refused, Unavailable
from underway.drivers.postgres.ancestry import Way, compare
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.launch import script
from underway.drivers.postgres.postures import conninfo
from underway.drivers.postgres.reading import Reading, read
from underway.drivers.postgres.server import Server

_LOOK_EVERY_S = 0.5
_AFTER_FAILURE_S = 5.0
_AFTER_NO_ROOM_S = 60.0
_ANSWER_SOON_S = 0.1


class Rejoin:
    """Each step is read off the server, so a later session goes on where this one stopped."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._looking: tuple[Reading, asyncio.Task[Way]] | None = None
        self._look_at = 0.0
        self._copy_began_at = 0.0
        self.copies = 0

    async def advance(self, own: Reading) -> bool:
        """Take the next step, if there is one. Return whether the server has changed."""
        if own.rewound:
            await self._server.client.run("rm -f ../rewound")
        if own.replay_paused:
            # Its source has more of a limit than it has, and a new start takes that over.
            await self._server.restart("standby", own.told)
            await self._server.restarted()
            return True
        if own.told.posture.source is None or own.linked:
            # A source that is being fenced is back in a moment, and clients would wait for a look at it.
            self._look_at = time.monotonic() + _LOOK_EVERY_S
            return False
        if own.copy:
            return await self._after_copy(own, *own.copy.split())
        match way := await self._way(own):
            case "stream" if not own.told.joined:
                await self._server.tell(replace(own.told, joined=True))
            case "rewind":
                await self._restart(own, f"rewind {conninfo(own.told.posture.source, self._server.around)}")
            case "copy" | "copy-diverged":
                await self._copy(own, own.told.posture.source, way)
            case _:
                return False
        logging.getLogger("engine-operator").info(
            "%s: to follow its source, it will %s", own.engine, way, extra={"engine": own.engine}
        )
        return True

    def forget(self) -> None:
        if self._looking:
            self._looking[1].cancel()
        self._looking, self._look_at = None, 0.0

    async def _way(self, own: Reading) -> Way:
        """Find how to rejoin, once the standby's WAL has come to rest.

        The source may be frozen, so it is asked in the background.
        """
        if self._looking is None:
            if own.receiving or not own.replay_idle or time.monotonic() < self._look_at:
                return "wait"
            self._looking = own, asyncio.create_task(self._look(own))
        then, task = self._looking
        await asyncio.wait([task], timeout=_ANSWER_SOON_S)
        if not task.done():
            return "wait"
        self._looking, self._look_at = None, time.monotonic() + _LOOK_EVERY_S
        return task.result() if (then.digest, then.replayed) == (own.digest, own.replayed) else "wait"

    async def _look(self, own: Reading) -> Way:
        target = self._server.target_of(own.told.posture.source or "")
        with contextlib.suppress(Unavailable, Refused):
            async with (
                await Client.open(target, replication=True) as source_client,
                await Client.open(self._server.target, replication=True) as own_client,
            ):
                return await compare(
                    own_client, own, source_client, await read(source_client, self._server.run)
                )
        return "wait"

    async def _copy(self, own: Reading, source: str, way: Way) -> None:
        self.copies, self._copy_began_at = self.copies + 1, time.monotonic()
        await self._server.tell(replace(own.told, joined=False))
        # The source's short timeout is for standbys that confirm commits.
        patient = f"{conninfo(source, self._server.around)} options='-c wal_sender_timeout=60s'"
        # The copy runs in a session of its own, so that it outlasts this connection.
        await self._server.client.run(
            f"cd ..\nway={way} blank={'' if own.stamp else 1} source={shlex.quote(patient)}"
            f" setsid sh -c {shlex.quote(script('volume.sh', 'copy.sh'))} </dev/null >&2 &\n"
            f"echo running {way} $! >{self._server.run}/copy"
        )

    async def _after_copy(self, own: Reading, outcome: str = "", way: str = "", pid: str = "") -> bool:
        if outcome == "done":
            await self._restart(own, "adopt" if way == "copy" else "adopt-diverged")
        elif outcome == "no-room" and way == "copy" and own.stamp:
            # Its source has all that it has.
            await self._restart(own, "discard")
        elif outcome == "no-room" and time.monotonic() - self._copy_began_at >= _AFTER_NO_ROOM_S:
            await self._server.stop_copy()
        elif outcome == "failed" or (outcome == "running" and await self._killed(pid)):
            self._look_at = time.monotonic() + _AFTER_FAILURE_S
            await self._server.stop_copy()
        else:
            return False
        return True

    async def _killed(self, pid: str) -> bool:
        ((killed,),) = await self._server.client.query(
            "SELECT pg_stat_file({}, true) IS NULL AND starts_with(pg_read_file({}), 'running')",
            f"/proc/{pid}",
            f"{self._server.run}/copy",
        )
        return bool(killed)

    async def _restart(self, own: Reading, plan: str) -> None:
        await self._server.restart(plan, replace(own.told, joined=False), then=replace(own.told, joined=True))

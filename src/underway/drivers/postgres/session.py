"""This module carries out postures on PostgreSQL.

The guard is synchronous commit, and the fence a fast shutdown after which the server is a standby.
"""

import asyncio
import contextlib
import shlex
import time
from collections.abc import Sequence

from msgspec.structs import replace

from underway.api import EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers.accounts import Accounts
from underway.drivers.interface import Access
from underway.drivers.postgres.archiving import end_stuck_command, require_unarchived_wal, take_over_archiving
from underway.drivers.postgres.catalog import Catalog
from underway.drivers.postgres.connection import Client, Declined, Rows
from underway.drivers.postgres.consumers import Consumers, paced, slot_warnings
from underway.drivers.postgres.draining import drain
from underway.drivers.postgres.idle_sessions import close_idle
from underway.drivers.postgres.impostors import Impostors
from underway.drivers.postgres.lag import Replay, Staleness
from underway.drivers.postgres.login import LoginCheck
from underway.drivers.postgres.postures import Told, slot_of
from underway.drivers.postgres.reading import Reading, state_of, stored
from underway.drivers.postgres.rejoin import Rejoin
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.settings import live, rendered
from underway.drivers.postgres.slot_copies import SlotCopies
from underway.drivers.postgres.standby_slots import create_slot, keep_standbys_slots
from underway.drivers.postgres.switchover import Switchover
from underway.drivers.postgres.users import APPLICATION_USER
from underway.drivers.postgres.vitals import DiskWatch, vitals_of
from underway.drivers.state import CLOSED, EngineState, Posture, Stamp, Vitals

_STEP_S = 1.5
"""One call waits at most this long for the server. The masters then ask again."""
_POLL_S = 0.001
_DETACH_S = 0.1
_COUNTED_S = 0.1
_LAST_REPLAY_S = 0.25
"""Replay may add this much to a switchover's pause."""
_RECEIVERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walreceiver'"


class PostgresSession:
    def __init__(self, server: Server, access: Access, stale_after_s: float) -> None:
        self._server = server
        self._rejoin = Rejoin(server)
        self._copies = SlotCopies(server)
        self._consumers = Consumers(server)
        self._impostors = Impostors(server)
        self._replay = Replay()
        self._staleness = Staleness(server, stale_after_s)
        self._login = LoginCheck(server)
        self._catalog = Catalog(server, access.settings)
        self._settings, self._accounts = access.settings, access.accounts
        self._disk = DiskWatch(server)
        self._archiving: asyncio.Task[None] | None = None
        self._switchover = Switchover(server)
        self._promoting = False
        self._stored = 0

    async def state(self) -> EngineState:
        """Read the state, and also move along whatever work the posture needs."""
        reading = await self._server.read()
        if reading:
            await self._unblock_replay(reading)
            with contextlib.suppress(Declined):
                reading = await self._server.keep_files(reading)
            reading = await self._detached(reading)
            await self._keep_slots(reading)
            # A server that cannot do it is not down for that, and its log has the error.
            with contextlib.suppress(Declined):
                if await self._rejoin.advance(reading) or await self._keep_capture(reading):
                    reading = await self._server.read()
                else:
                    await self._staleness.bound(reading)
        # The other chores can wait, and clients should not wait for them.
        if self._switchover.pausing or (self._switchover.near and not self._state(reading).steady):
            return self._state(reading)
        if reading:
            await self._disk.measure_if_due()
        state = self._state(reading)
        if reading and state.steady:
            if state.stamp:
                await self._catalog.advance(state.writable)
            # A login would fail for nothing while the roles are on their way.
            if (self._catalog.applied or self._catalog.problem) and not reading.costly_login:
                self._login.check_if_due()
        return state

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        if (present := await self._server.read()) is None:
            return self._state(None)
        was = present.told.posture
        if posture.mode not in (was.mode, "fenced"):
            self._switchover.note_new_role()
        if posture.source != was.source:
            self._rejoin.forget()
            await self._copies.forget()
            if present.copy:
                await self._server.stop_copy()
        # An engine is fenced only until its partner has all of its WAL.
        joined = present.told.joined if posture.source == was.source else was.mode == "fenced"
        told = Told(posture, tuple(awaited), joined and present.in_recovery and posture.source is not None)
        told = replace(told, stale=present.told.stale and posture.source == was.source)
        told = paced(replace(told, decoding=present.decoding), present.told)
        if posture.mode == "open":
            self._take_over_archiving(present)
            return self._state(await self._open(present, told))
        self._promoting = False
        if was.mode == "open" or not present.in_recovery:
            await self._shut_down(present, told)
            return self._state(await self._server.restarted())
        if told != present.told:
            await self._server.load(told)
        return await self.state()

    async def prepare(self) -> None:
        reading = await self._started()
        self._switchover.expect()
        if not reading.in_recovery:
            await self._switchover.write_checkpoint(_STEP_S, has_room=self._disk.obstacle is None)
            return
        await self._catch_up(reading)
        if source := reading.told.posture.source:
            async with await Client.open(self._server.target_of(source), replication=True) as source_client:
                await self._prepare_to_succeed(reading, source_client)

    async def configure(self, settings: EngineSettings) -> None:
        client, file, wanted = self._server.client, f"{self._server.run}/live", live(settings)
        await self._catalog.extensions.require_available(settings)
        await client.run(f"printf %s {shlex.quote(rendered(wanted))} >{file}.new\nmv {file}.new {file}.conf")
        faults = await client.query(
            "SELECT sourceline, error FROM pg_file_settings WHERE error IS NOT NULL AND sourcefile = {}",
            f"{file}.conf",
        )
        if faults:
            # The server would pass over it now, and fail to start at its next fence.
            await client.run(f"cp {file}.good {file}.conf")
            name = list(wanted)[faults[0][0] - 1]
            known = "unrecognized" not in faults[0][1]
            raise Refused(
                f"config.{name}: PostgreSQL {'refuses this value' if known else 'has no such setting'}"
            )
        await client.run(f"cp {file}.conf {file}.good")
        ((archived_by, _),) = await client.query(
            "SELECT current_setting('archive_command'), pg_reload_conf()"
        )
        if archived_by != wanted.get("archive_command", ""):
            await end_stuck_command(client)
        self._settings = settings
        self._server.want(settings, self._accounts)
        self._catalog.want(settings=settings)

    async def keep_accounts(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._server.want(self._settings, accounts)
        self._catalog.want(accounts=accounts)
        self._login.keep(accounts.users[APPLICATION_USER].current)

    async def reload_certificate(self) -> None:
        await self._server.client.query("SELECT pg_reload_conf()")

    async def redial(self) -> None:
        self._copies.redial()
        receivers = await self._end_receiver()
        deadline = time.monotonic() + _DETACH_S
        # Until it has gone, the old link would pass for the new one.
        while receivers and receivers == await self._server.client.query(_RECEIVERS):
            if time.monotonic() >= deadline:
                return
            await asyncio.sleep(_POLL_S)

    async def close_idle(self, hosts: Sequence[str]) -> int:
        return await close_idle(self._server.client, hosts)

    async def stamp(self, stamp: Stamp) -> EngineState:
        await self._server.client.query(
            "DELETE FROM underway.stamp; INSERT INTO underway.stamp VALUES ({}, {})",
            stamp.identity,
            stamp.epoch,
        )
        return await self.state()

    async def vitals(self) -> Vitals:
        vitals = await vitals_of(self._server, reading := await self._started())
        capture = await slot_warnings(self._server.client, reading) + self._copies.warnings
        others = *capture, *self._impostors.warnings, *self._catalog.warnings
        return replace(vitals, warnings=(*vitals.warnings, *others))

    async def broken(self) -> None:
        await self._server.broken()

    async def close(self) -> None:
        self._rejoin.forget()
        self._consumers.stop()
        self._impostors.stop()
        await self._copies.close()
        self._login.stop()
        self._catalog.stop()
        self._switchover.stop()
        if self._archiving:
            self._archiving.cancel()
        await self._server.close()

    async def _started(self) -> Reading:
        if (reading := await self._server.read()) is None:
            raise Unavailable("the engine is starting")
        return reading

    async def _shut_down(self, present: Reading, told: Told) -> None:
        fencing, followers = told.posture.mode == "fenced", told.posture.followers
        try:
            if fencing and self._state(present).writable:
                await drain(self._server, present)
            await self._consumers.end(present)
            await self._server.restart(
                "standby" if present.in_recovery else "demote",
                # A session reads the files only at its next statement, and may find these by then.
                replace(told, draining=fencing),
                senders=[pid for pid, engine in present.streaming.items() if engine in followers],
            )
        finally:
            await self._server.close()

    async def _prepare_to_succeed(self, reading: Reading, source: Client) -> None:
        client = self._server.client
        if reading.archiving:
            await require_unarchived_wal(client, source, reading.engine)
        await self._copies.require(reading, source)
        ((active,),) = await source.query("SELECT current_setting('cluster_name')")
        if slot_of(active) not in reading.slots:
            # The promotion tries again.
            with contextlib.suppress(Declined):
                await create_slot(client, slot_of(active))

    async def _keep_capture(self, reading: Reading) -> bool:
        """Look after logical slots and their consumers. Return whether the server has changed."""
        await self._impostors.end(reading)
        if reading.told.posture.mode == "open" and not (reading.in_recovery or self._switchover.pausing):
            await self._impostors.refuse_if_due()
        return await self._consumers.keep(reading) or await self._copies.keep(reading)

    async def _catch_up(self, reading: Reading) -> None:
        """Return once a standby has been seen to replay all that it had within a moment."""
        self._replay.expect_switchover()
        deadline = time.monotonic() + _STEP_S
        while True:
            mark, began = reading.position, time.monotonic()
            while reading.backlog and reading.replayed < mark:
                if reading.replay_paused or time.monotonic() >= deadline:
                    raise Unavailable(f"{reading.engine} has yet to replay the WAL that it has")
                reading = await self._next_reading()
            if time.monotonic() - began <= _LAST_REPLAY_S:
                return

    async def _unblock_replay(self, reading: Reading) -> None:
        with contextlib.suppress(Declined):
            await self._replay.unblock(self._server.client, reading)

    def _take_over_archiving(self, reading: Reading) -> None:
        """Take over archiving in a switchover, the only time that an engine with a source is opened."""
        if reading.archiving and (source := reading.told.posture.source):
            targets = self._server.target, self._server.target_of(source)
            self._archiving = asyncio.create_task(take_over_archiving(reading.engine, *targets))

    async def _detached(self, reading: Reading) -> Reading:
        """Wait until a standby that has no source no longer acknowledges WAL.

        If its WAL receiver hangs, only a restart helps.
        """
        began, signalled = time.monotonic(), False
        while reading.receiving and not reading.told.joined and reading.told.posture.mode != "open":
            waited_s = time.monotonic() - began
            if waited_s >= _STEP_S:
                raise Unavailable("its WAL receiver does not stop")
            # The startup process ends it only when it next needs WAL, and a reader may be holding that up.
            if waited_s >= _DETACH_S and not signalled:
                signalled = True
                await self._end_receiver()
            reading = await self._next_reading()
        return reading

    async def _end_receiver(self) -> Rows:
        for (pid,) in (receivers := await self._server.client.query(_RECEIVERS)):
            await self._server.client.run(f"kill -TERM {pid} || true")
        return receivers

    async def _open(self, present: Reading, told: Told) -> Reading:
        if told.posture.guarded and not present.in_recovery and not present.told.posture.guarded:
            unguarded = replace(told.posture, guarded=False, barred=False)
            present = await self._server.tell(replace(told, posture=unguarded, arming=True))
            if not await self._commits_wait():
                return present
        if told != present.told:
            present = await self._server.tell(told)
            if told.posture.guarded and not told.posture.barred and not present.in_recovery:
                await self._release_commits(present)
        await self._keep_slots(present)
        if present.in_recovery and not self._promoting:
            await self._server.client.query("SELECT pg_promote(wait => false)")
            self._promoting = True
            # The masters have its follower to tell meanwhile, and then ask again.
            return present
        deadline = time.monotonic() + _STEP_S
        while present.in_recovery and time.monotonic() < deadline:
            present = await self._next_reading()
        self._promoting = False
        return present

    async def _commits_wait(self) -> bool:
        """Tell whether commits wait for a standby yet.

        Only the checkpointer turns synchronous commit on, and a busy one can take seconds to do so.
        """

        async def commit_until_held(probe: Client) -> None:
            with contextlib.suppress(Unavailable):
                while True:
                    await probe.query(
                        "SET synchronous_commit = on; SELECT pg_logical_emit_message(true, 'underway', '')",
                        within_s=2 * _STEP_S,
                    )
                    await asyncio.sleep(_POLL_S)

        deadline = time.monotonic() + _STEP_S
        async with await Client.open(self._server.target, replication=True) as probe:
            committing = asyncio.create_task(commit_until_held(probe))
            try:
                while time.monotonic() < deadline:
                    if await self._server.client.query(
                        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                        " WHERE pid = {} AND wait_event = 'SyncRep'",
                        probe.pid,
                    ):
                        return True
                    await asyncio.sleep(_POLL_S)
            finally:
                committing.cancel()
                await asyncio.wait([committing])
        return False

    async def _release_commits(self, reading: Reading) -> None:
        """Write some WAL, so that the waiting commits return.

        They return at the standby's next reply, which takes up to a second if there is no new WAL.
        """
        followers, deadline = set(reading.told.posture.followers), time.monotonic() + _COUNTED_S
        while (
            followers & set(reading.streaming.values()) - set(reading.counted) and time.monotonic() < deadline
        ):
            reading = await self._next_reading()
        if reading.counted:
            # The message is in no transaction, so that it does not wait for the standby itself.
            await self._server.client.query("SELECT pg_logical_emit_message(false, 'underway', '', true)")

    async def _keep_slots(self, reading: Reading) -> None:
        await keep_standbys_slots(self._server.client, reading, keep_spare=self._switchover.near)

    async def _next_reading(self) -> Reading:
        await asyncio.sleep(_POLL_S)
        reading = await self._server.read()
        assert reading is not None
        await self._unblock_replay(reading)
        return reading

    def _state(self, reading: Reading | None) -> EngineState:
        if reading:
            self._stored = stored(reading, self._stored)
            state = state_of(reading, self._rejoin.copies, self._stored)
            return replace(
                state,
                obstacle=self._disk.obstacle or self._login.obstacle,
                accounts=self._catalog.applied,
                accounts_problem=self._catalog.problem,
            )
        return EngineState(
            incarnation=self._server.incarnation,
            posture=CLOSED,
            history="",
            position=0,
            stamp=None,
            blank=False,
            loading=True,
        )

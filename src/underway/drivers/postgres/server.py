"""This module stays in touch with one incarnation of one server, across its planned restarts.

A fence is a shutdown, so a session must connect again. It claims the server by leaving a token there,
and goes on only while the token is its own: a deposed agent cannot come back in.
"""

import asyncio
import contextlib
import dataclasses
import secrets
import shlex
import time
from collections.abc import AsyncIterator, Iterable

from underway.api import EngineSettings
from underway.core import Unavailable, split_address
from underway.drivers.accounts import Accounts
from underway.drivers.interface import Access
from underway.drivers.postgres.connection import Client, NotAccepting, Target, between_runs
from underway.drivers.postgres.hba import Admission
from underway.drivers.postgres.launch import STOP_COPY, script
from underway.drivers.postgres.passwords import passfile_script
from underway.drivers.postgres.postures import Files, Surroundings, Told, files
from underway.drivers.postgres.reading import Reading, read

_RESTART_S = 3.0
_RELOAD_S = 1.0
_BACKENDS_END_S = 1.0
_POLL_S = 0.001
_ASK_POD_EVERY_S = 1.0
_STUCK_LOOKS = 8
_UNANSWERED_ASKS = 3
_LIFELINE_AFTER_S = 0.5
_WATCH_SHUTDOWN = script("shutdown.sh")


class Server:
    def __init__(self, access: Access, port: int, state_path: str) -> None:
        self.engine = access.engine
        self.target = Target(access.host, port, access.credentials["operator-password"], trust=access.trust)
        self.run = f"{state_path}/postgres"
        self.around = Surroundings(self.run, port + 1 if access.trust else None)
        self._replication_password = access.credentials["replication-password"]
        self._in_passfile = ""
        self.incarnation = ""
        self._state_path = state_path
        self._shell = access.shell
        self._token = secrets.token_hex(8)
        self._client: Client | None = None
        self._connected = asyncio.Event()
        self._ask_pod_at = 0.0
        self._seen_asleep = 0
        self._unanswered = 0
        self.want(access.settings, access.accounts)

    def want(self, settings: EngineSettings, accounts: Accounts | None) -> None:
        """Take what the next files and logins rest on."""
        self._admission = Admission.of(settings, accounts)
        # A user who is removed keeps its limits until it is locked.
        declared = {user.name for user in settings.users}
        removed = tuple(each for each in self.around.admission.limits if declared.isdisjoint(each[0]))
        admission = dataclasses.replace(self._admission, limits=self._admission.limits + removed)
        self.around = dataclasses.replace(self.around, admission=admission)
        if accounts:
            others = [
                each for each in accounts.own_passwords("operator-password") if each != self.target.password
            ]
            self.target = dataclasses.replace(self.target, other_passwords=tuple(others))
            self._replication_password = accounts.own_passwords("replication-password")[0]

    def forget_removed_users(self) -> None:
        self.around = dataclasses.replace(self.around, admission=self._admission)

    def expect_password(self, password: str) -> None:
        """Try this password first from now on, so that no login of ours fails."""
        others = {self.target.password, *self.target.other_passwords} - {password}
        self.target = dataclasses.replace(self.target, password=password, other_passwords=tuple(others))

    async def keep_files(self, reading: Reading) -> Reading:
        """Write the files again if more than the posture has changed, as with a new user."""
        if self._in_passfile != self._replication_password:
            await self.client.run_secretly(
                passfile_script(f"{self.run}/passfile", self._replication_password)
            )
            self._in_passfile = self._replication_password
        if reading.digest != files(self.engine, reading.told, self.around).digest:
            return await self.tell(reading.told)
        return reading

    @property
    def client(self) -> Client:
        if self._client is None:
            raise Unavailable("the engine is starting")
        return self._client

    def target_of(self, address: str) -> Target:
        """Return the connection details of another engine of the sub-domain."""
        host, port = split_address(address)
        trust = self.target.trust if port == self.around.tls_port else None
        return dataclasses.replace(self.target, host=host, port=port, trust=trust)

    @contextlib.asynccontextmanager
    async def side_client(self) -> AsyncIterator[Client]:
        """Open a connection for a change that must not hold up the probes.

        A later session ends this connection, as it does the main one.
        """
        async with await Client.open(self.target, replication=True) as client:
            self._require_ours(await read(client, self.run))
            yield client

    async def claim(self) -> None:
        claim = f"printf %s {self._token} >{self.run}/session"
        try:
            client = await Client.open(self.target, replication=True)
        except NotAccepting as error:
            # It may be at work on its data. Nobody is connected, so the token alone shuts others out.
            self.incarnation = await self._ask_pod(f"{claim} && ", error)
            await self.read()
            return
        self._client = client
        reading = await read(client, self.run)
        # A pod's address can pass to another pod of the same sub-domain.
        if reading.engine != self.engine:
            raise Unavailable(f"the engine at {self.target.host} is not {self.engine}")
        self.incarnation = reading.incarnation
        await client.run(claim)
        await self._end_others()

    async def read(self) -> Reading | None:
        """Return a reading, or None while the server is starting."""
        if self._client:
            return await read(self._client, self.run)
        try:
            reading = await self._resume()
            await self._end_others()
            return reading
        except NotAccepting as error:
            if time.monotonic() >= self._ask_pod_at:
                await self._require_on_its_way(error)
            return None

    async def tell(self, told: Told) -> Reading:
        """Do as `load` does, and return a reading from after that."""
        await self.load(told)
        return await read(self.client, self.run)

    async def load(self, told: Told) -> None:
        """Return once the server has read the posture's files."""
        new = files(self.engine, told, self.around)
        await self.client.run_openly(f"{self._write(new)}[ ! -e {self.run}/plan ] || rm {self.run}/plan")
        await self.client.query("SELECT pg_reload_conf()")
        deadline = time.monotonic() + _RELOAD_S
        while await self.client.query("SELECT current_setting('underway.digest')") != [(new.digest,)]:
            if time.monotonic() >= deadline:
                raise Unavailable("the engine does not read its settings again")
            await asyncio.sleep(_POLL_S)

    async def restart(
        self, plan: str, told: Told, then: Told | None = None, senders: Iterable[int] = (), first: str = ""
    ) -> None:
        """Do a fast shutdown. The server comes back as `then` if the plan has worked, or else as `told`.

        `senders` are the processes that send WAL to its followers, which the shutdown waits for.
        The script `first` runs just before it.
        """
        steps = first + self._write(files(self.engine, told, self.around))
        steps += self._stage(files(self.engine, then, self.around), "{}.next") if then else ""
        steps += f"""\
echo {shlex.quote(plan)} >{self.run}/plan
read -r server <postmaster.pid
ours='{" ".join(map(str, senders))}'
trap '' TERM
kill -INT "$server"
({_WATCH_SHUTDOWN}) </dev/null >/dev/null 2>&1 &
"""
        client = self.client
        self._connected.clear()
        try:
            # The shutdown may end this very call.
            with contextlib.suppress(Unavailable, TimeoutError):
                await client.run_openly(steps)
                # A drain holds its clients only until the signal, since dropping a temporary table waits too.
                async with asyncio.timeout(_BACKENDS_END_S):
                    while not await between_runs(self.target):
                        await asyncio.sleep(_POLL_S)
        finally:
            await self.close()

    async def restarted(self) -> Reading | None:
        """Wait a little for the server to be back."""
        began = time.monotonic()
        while (waited_s := time.monotonic() - began) < _RESTART_S:
            # Each try costs the server a process, which a slow one can least afford.
            await asyncio.sleep(max(2 * _POLL_S, waited_s / 25))
            if await between_runs(self.target):
                continue
            with contextlib.suppress(NotAccepting):
                # No earlier session has outlived the shutdown, and the token keeps them out.
                reading = await self._resume()
                self._connected.set()
                return reading
        return None

    async def stop_copy(self) -> None:
        await self.client.run(f"sh -c {shlex.quote(STOP_COPY)}\nrm -rf ../pgdata.new >/dev/null 2>&1 &")

    async def broken(self) -> None:
        while True:
            await self._connected.wait()
            with contextlib.suppress(Unavailable):
                async with await Client.open(self.target) as lifeline:
                    await lifeline.ended()
            if self._connected.is_set():
                return
            # Clients may be waiting for this restart, and a login costs the server milliseconds.
            await asyncio.sleep(_LIFELINE_AFTER_S)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _resume(self) -> Reading:
        client = self._client = await Client.open(self.target, replication=True)
        reading = await read(client, self.run)
        try:
            self._require_ours(reading)
        except Unavailable:
            await self.close()
            raise
        self._unanswered = 0
        return reading

    def _require_ours(self, reading: Reading) -> None:
        if (reading.incarnation, reading.session) != (self.incarnation, self._token):
            raise Unavailable("the engine has restarted, or has another operator")

    async def _require_on_its_way(self, error: NotAccepting) -> None:
        try:
            incarnation = await self._ask_pod("", error)
        except Unavailable:
            # What makes a restart slow makes an exec slow too, and is no reason to fail over.
            self._unanswered += 1
            if self._unanswered < _UNANSWERED_ASKS:
                return
            raise
        self._unanswered = 0
        if incarnation != self.incarnation:
            raise Unavailable("the engine has restarted") from error
        await self._end_stuck_recovery()

    async def _end_others(self) -> None:
        """End the other sessions' connections, and reload if there were any.

        One of them may have been cut off between writing a posture and having it read.
        """
        await self.client.query(
            "SELECT pg_reload_conf() FROM (SELECT count(pg_terminate_backend(pid, 500)) AS ended"
            " FROM pg_stat_activity WHERE usename = current_user AND application_name = 'underway'"
            " AND pid <> pg_backend_pid()) AS others WHERE ended > 0"
        )
        self._connected.set()

    async def _ask_pod(self, first: str, error: NotAccepting) -> str:
        """Return the incarnation, if the engine's process is there or is between two planned runs."""
        self._ask_pod_at = time.monotonic() + _ASK_POD_EVERY_S
        try:
            output = await self._shell(
                f"[ -e {self.run}/plan ] || [ -e {self._state_path}/pid ] || exit\n"
                f"{first}cat {self.run}/incarnation || exit\n"
                f"server=$(cat {self._state_path}/pid 2>/dev/null) asleep=\n"
                'for status in $(grep -ls "^PPid:.$server\\$" /proc/[0-9]*/status); do\n'
                "  title=${status%status}cmdline\n"
                # Recovery also sleeps while WAL comes slowly.
                "  grep -qs ': walreceiver.*streaming' $title && exit 0\n"
                "  grep -qs ': startup' $title && grep -qs '^State:.S' $status && asleep=' asleep'\n"
                'done; printf %s "$asleep"'
            )
        except Unavailable:
            raise Unavailable(str(error)) from None
        incarnation, _, asleep = output.partition(" ")
        self._seen_asleep = self._seen_asleep + 1 if asleep else 0
        return incarnation

    async def _end_stuck_recovery(self) -> None:
        """Promote a server whose recovery is stuck.

        Such a server has replayed all that it has, and wants more before it lets anyone in, the agent
        included. A transaction with many savepoints can do that. Once promoted, the server is still guarded,
        and is then closed and rewound like any former active.
        """
        if self._seen_asleep >= _STUCK_LOOKS:
            self._seen_asleep = 0
            await self._shell(
                f'[ "$(cat {self.run}/session)" = {self._token} ] && : >pgdata/promote'
                f' && kill -USR1 "$(cat {self._state_path}/pid)"'
            )

    def _write(self, new: Files) -> str:
        """Return a script that replaces each file in one step, with one process for both."""
        folder = f"{self.run}/staged"
        return (
            f"[ -d {folder} ] || mkdir {folder}\n{self._stage(new, 'staged/{}')}"
            f"mv {folder}/hba.conf {folder}/posture.conf {self.run}\n"
        )

    def _stage(self, new: Files, path: str) -> str:
        """Return a script that writes the files where the server does not look. `path` takes their names."""
        texts = {"hba.conf": new.hba, "posture.conf": new.settings}
        return "".join(
            f"printf %s {shlex.quote(text)} >{self.run}/{path.format(name)}\n" for name, text in texts.items()
        )

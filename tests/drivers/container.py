"""An engine on loopback, under the script that is process 1 of its pod."""

import asyncio
import contextlib
import os
import signal
import subprocess
from pathlib import Path

from tests.router.proxy_support import until
from underway.agent.engine.impl.process_one import (
    erase_command,
    script,
    set_aside_command,
    start_command,
    stop_command,
)
from underway.core import Unavailable
from underway.drivers import STATE_PATH, Access, Account, Accounts, Credential

HOST = "127.0.0.1"
PATIENCE_S = 60


def accounts_of(driver, credentials, revision="first", **users):
    """As the masters first make them. Each of `users` is an Account, or a password."""
    own = {key: Account(current=Credential("", value)) for key, value in credentials.items() if "-" in key}
    users = {driver.username: credentials["password"]} | users
    made = {
        name: each if isinstance(each, Account) else Account(current=Credential(name, each))
        for name, each in users.items()
    }
    return Accounts(revision=revision, users=made, own=own)


class Container:
    """A subclass gives it `name`, `port`, `driver`, `settings` and `credentials`, and then calls `create`."""

    session = trust = None

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    def create(self, folder, launch, programs, disguise=()):
        self.data, self._state, self.log = folder / "data", folder / "state", folder / "log"
        self.data.mkdir(parents=True)
        self._state.mkdir()
        self._launch, self._clients = launch, []
        secrets = {variable: self.credentials[key] for variable, key in launch.secrets.items()}
        with self.log.open("w") as log:
            self.process_one = subprocess.Popen(
                [*disguise, "sh", "-c", self._here(script(launch))],
                cwd=self.data,
                env={"PATH": f"{programs}:{os.defpath}", **launch.environment, **secrets},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def access(self, name=None, credentials=None):
        return Access(
            name or self.name, HOST, credentials or self.credentials, self.settings, self.shell, self.trust
        )

    async def shell(self, text):
        done = await asyncio.to_thread(
            subprocess.run, ["sh", "-c", text], cwd=self.data, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise Unavailable(done.stderr)
        return done.stdout

    @property
    def pid(self):
        with contextlib.suppress(FileNotFoundError, ValueError):
            return int((self._state / "pid").read_text())

    def arguments(self):
        """The command line of each process of the pod."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getsid(int(process.name)) == self.process_one.pid:
                    found.append((process / "cmdline").read_text())
        return found

    async def traps_set(self):
        """Unlike a real process 1, this one dies of a signal that it does not yet catch."""
        status = Path(f"/proc/{self.process_one.pid}/status")
        await until(
            lambda: int(status.read_text().split("SigCgt:")[1].split()[0], 16) >> signal.SIGUSR1 - 1 & 1
        )

    async def start(self):
        await self.traps_set()
        *shell, text = start_command()
        assert text.endswith("kill -USR1 1")
        await self._execute([*shell, f"{text.removesuffix('1')}{self.process_one.pid}"])

    async def stop(self):
        await self._execute(stop_command(self._launch, PATIENCE_S))

    async def set_aside(self):
        await self._execute(set_aside_command(self._launch))

    async def erase(self):
        await self._execute(erase_command(self._launch))

    def signal_all(self, number):
        """An engine's processes may each have a session of their own, but all work in the volume."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(self.data):
                    os.kill(int(process.name), number)

    async def kill(self):
        pid = self.pid
        os.kill(pid, signal.SIGKILL)
        await until(lambda: self.pid not in (pid, None))

    async def connect(self):
        if self.session:
            await self.session.close()
        async with asyncio.timeout(PATIENCE_S):
            while True:
                with contextlib.suppress(Unavailable):
                    self.session = await self.driver.connect(self.access())
                    return self.session
                await asyncio.sleep(0.01)

    async def state_when(self, condition):
        async with asyncio.timeout(PATIENCE_S):
            while not condition(state := await self.session.state()):
                await asyncio.sleep(0.01)
        return state

    async def apply(self, accounts, settings=None):
        """Return once the engine says that it has the accounts, and what the settings declare."""
        await self.session.keep_accounts(accounts)
        if settings:
            self.settings = settings
            await self.session.configure(settings)
        state = await self.state_when(
            lambda state: state.accounts == accounts.revision or state.accounts_problem
        )
        assert not state.accounts_problem

    async def ready(self):
        await self.connect()
        return await self.state_when(lambda state: not state.loading)

    async def remove(self):
        if self.session:
            await self.session.close()
        for client in self._clients:
            client.close()
        if self.process_one.returncode is None:
            os.killpg(self.process_one.pid, signal.SIGKILL)
            self.process_one.wait()
        self.signal_all(signal.SIGKILL)

    async def _execute(self, command):
        await asyncio.to_thread(
            subprocess.run, [self._here(part) for part in command], cwd=self.data, check=True
        )

    def _here(self, text):
        return text.replace(STATE_PATH, str(self._state))

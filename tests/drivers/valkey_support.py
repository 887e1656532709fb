"""Real Valkey engines on loopback, each under the script that is process 1 of its pod."""

import asyncio
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import valkey

from tests.router.proxy_support import PATIENCE_S, free_ports, until
from underway.api import EngineSettings
from underway.core import Unavailable
from underway.drivers import STATE_PATH, Access, Posture
from underway.drivers.valkey.driver import ValkeyDriver
from underway.engine.impl.process_one import script, start_command, stop_command
from underway.lab import program

HOST = "127.0.0.1"
CREDENTIALS = ValkeyDriver().new_credentials()


class Pod:
    def __init__(self, folder, name, version, config):
        self.name = name
        self.data, self._state = folder / "data", folder / "state"
        self.data.mkdir(parents=True)
        self._state.mkdir()
        (self.port,) = free_ports(1)
        self.driver = ValkeyDriver(self.port)
        self.settings = EngineSettings(driver="valkey", image="valkey", config=config | {"bind": HOST})
        self.address = f"{HOST}:{self.port}"
        self._launch = launch = self.driver.launch(name, self.settings)
        self._clients = []
        self.session = None
        secrets = {variable: CREDENTIALS[key] for variable, key in launch.secrets.items()}
        path = f"{program('valkey-server', version).parent}:{os.defpath}"
        with (folder / "log").open("w") as log:
            self.process_one = subprocess.Popen(
                ["sh", "-c", self._here(script(launch))],
                cwd=self.data,
                env={"PATH": path, **launch.environment, **secrets},
                stdout=log,
                start_new_session=True,
            )
        self.application = self.client("default", CREDENTIALS["password"])

    def client(self, user, password):
        self._clients.append(
            valkey.Valkey(
                HOST,
                self.port,
                username=user,
                password=password,
                decode_responses=True,
                socket_timeout=30,
            )
        )
        return self._clients[-1]

    def access(self, name=None, credentials=CREDENTIALS):
        return Access(name or self.name, HOST, credentials, self.settings, shell=None)

    def operator(self):
        return self.client("operator", CREDENTIALS["operator-password"])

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

    async def _execute(self, command):
        await asyncio.to_thread(subprocess.run, [self._here(part) for part in command], check=True)

    def _here(self, text):
        return text.replace(STATE_PATH, str(self._state))


class Pods:
    def __init__(self, folder, version):
        self._folder = folder
        self.version = version
        self._made = []

    def held(self, config=None, version=None):
        name = f"s1-e{len(self._made) + 1}"
        self._made.append(Pod(self._folder / name, name, version or self.version, config or {}))
        return self._made[-1]

    async def closed(self, config=None, version=None):
        pod = self.held(config, version)
        await pod.start()
        await pod.ready()
        return pod

    async def open(self, config=None):
        pod = await self.closed(config)
        await pod.session.assume(Posture("open"))
        return pod

    async def follower_of(self, active, config=None, version=None):
        standby = await self.closed(config, version)
        await active.session.assume(Posture("open", followers=(standby.name,), guarded=True))
        await standby.session.assume(Posture("following", active.address))
        await standby.state_when(lambda state: state.linked and state.durable)
        await active.state_when(lambda state: state.writable)
        return standby

    async def remove(self):
        for pod in self._made:
            await pod.remove()

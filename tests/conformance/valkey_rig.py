"""Valkey and Redis on loopback, each under the script that is process 1 of its pod."""

import asyncio
import os
import signal
import subprocess

from tests.router.proxy_support import PATIENCE_S, free_ports, until
from underway.api import EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers import STATE_PATH, Access
from underway.drivers.valkey.connection import Line
from underway.drivers.valkey.driver import ValkeyDriver
from underway.engine.impl.process_one import erase_command, script, set_aside_command, stop_command

HOST = "127.0.0.1"
CREDENTIALS = ValkeyDriver().new_credentials()


class ValkeyClient:
    def __init__(self, line):
        self._line = line

    async def write(self, key):
        try:
            stored, copies = await self._line.send([("SET", key, "x"), ("WAIT", 1, 100)])
        except Unavailable:
            return "failed"
        return "failed" if stored != "OK" else "confirmed" if copies == 1 else "acknowledged"

    async def has(self, key):
        (found,) = await self._line.send([("EXISTS", key)])
        if isinstance(found, Refused):
            raise Unavailable(str(found))
        return found == 1

    async def close(self):
        await self._line.close()


class ValkeySubject:
    def __init__(self, folder, name, server):
        self._data, self._state = folder / "data", folder / "state"
        self._data.mkdir(parents=True)
        self._state.mkdir()
        (self._port,) = free_ports(1)
        settings = EngineSettings(driver="valkey", image="valkey", config={"bind": HOST})
        self.driver = ValkeyDriver(self._port)
        self.access = Access(name, HOST, CREDENTIALS, settings, shell=None)
        self.address = f"{HOST}:{self._port}"
        self._launch = launch = self.driver.launch(name, settings)
        # Only this program, since the script prefers Valkey where both are there.
        (folder / server.name).symlink_to(server)
        secrets = {variable: CREDENTIALS[key] for variable, key in launch.secrets.items()}
        with (folder / "log").open("w") as log:
            self._process_one = subprocess.Popen(
                ["sh", "-c", self._here(script(launch))],
                cwd=self._data,
                env={"PATH": f"{folder}:{os.defpath}", **launch.environment, **secrets},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    async def start(self):
        """The script clears the mark when it begins, so the mark is set until the engine runs."""
        await until(lambda: (self._state / "started").touch() or self._pid())

    async def client(self):
        line = Line(HOST, self._port)
        await line.open()
        await line.send([("AUTH", CREDENTIALS["password"])])
        return ValkeyClient(line)

    async def crash(self):
        os.kill(int(pid := self._pid()), signal.SIGKILL)
        await until(lambda: self._pid() not in (pid, ""))

    async def restart(self):
        await self._execute(stop_command(self._launch, PATIENCE_S))
        await self.start()

    async def set_aside(self):
        await self._execute(set_aside_command(self._launch))

    async def erase(self):
        await self._execute(stop_command(self._launch, PATIENCE_S))
        await self._execute(erase_command(self._launch))
        await self.start()

    def freeze(self):
        os.killpg(self._process_one.pid, signal.SIGSTOP)

    def thaw(self):
        os.killpg(self._process_one.pid, signal.SIGCONT)

    async def remove(self):
        os.killpg(self._process_one.pid, signal.SIGKILL)
        self._process_one.wait()

    def _pid(self):
        try:
            return (self._state / "pid").read_text().strip()
        except FileNotFoundError:
            return ""

    async def _execute(self, command):
        await asyncio.to_thread(subprocess.run, [self._here(part) for part in command], check=True)

    def _here(self, text):
        return text.replace(STATE_PATH, str(self._state)).replace("cd /data", f"cd {self._data}")


class ValkeyRig:
    def __init__(self, folder, server):
        self._folder = folder
        self._server = server

    async def launch(self, name):
        subject = ValkeySubject(self._folder / name, name, self._server)
        await subject.start()
        return subject

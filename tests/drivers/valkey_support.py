"""Real Valkey engines on loopback, each under the script that is process 1 of its pod."""

import os
import shutil
import subprocess

import pytest
import valkey

from tests.drivers.container import HOST, Container
from tests.router.proxy_support import until
from tests.support.ports import free_ports
from underway.api import EngineSettings
from underway.drivers import Posture
from underway.drivers.valkey.driver import ValkeyDriver
from underway.lab import program
from underway.lab.impl.disks import shut_down

CREDENTIALS = ValkeyDriver().new_credentials()
REDIS = ("7.2.11", "8.8.0")


class Pod(Container):
    def __init__(self, folder, name, server, config, credentials=CREDENTIALS):
        self.credentials = credentials
        self.name, (self.port,) = name, free_ports(1)
        self.driver = ValkeyDriver(self.port)
        self.settings = EngineSettings(
            driver="valkey", image="valkey", config=config | {"bind": HOST}, internal_tls=False
        )
        # Only this program, since the script prefers Valkey where both are there.
        folder.mkdir(parents=True, exist_ok=True)
        (folder / server.name).symlink_to(server)
        self.create(folder, self.driver.launch(name, self.settings), folder)
        self.application = self.client("default", self.credentials["password"])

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

    def operator(self):
        return self.client("operator", self.credentials["operator-password"])


class Pods:
    def __init__(self, folder, version):
        self._folder = folder
        self.version = version
        self.credentials = CREDENTIALS
        self._made = []
        self._mounts = []

    def held(self, config=None, version=None, volume_bytes=None):
        name = f"s1-e{len(self._made) + 1}"
        version = version or self.version
        server = program("redis-server" if version in REDIS else "valkey-server", version)
        if volume_bytes:
            self._mount(self._folder / name, volume_bytes)
        self._made.append(Pod(self._folder / name, name, server, config or {}, self.credentials))
        return self._made[-1]

    def _mount(self, folder, size):
        if os.geteuid():
            pytest.skip("a volume of its own needs root")
        folder.mkdir()
        with folder.with_suffix(".disk").open("wb") as image:
            image.truncate(size)
        subprocess.run(["mkfs.ext4", "-q", "-m", "0", image.name], check=True)
        subprocess.run(["mount", "-o", "loop", image.name, folder], check=True)
        self._mounts.append(folder)

    async def after_a_power_cut(self, pod):
        """A new engine, on what was left on the volume of one that has `volume_bytes`."""
        folder = pod.data.parent
        shut_down(folder, folder.with_suffix(".disk"))
        await pod.remove()
        await until(lambda: subprocess.run(["umount", folder], capture_output=True).returncode == 0)
        subprocess.run(["mount", "-o", "loop", folder.with_suffix(".disk"), folder], check=True)
        successor = self.held()
        shutil.copytree(pod.data, successor.data, dirs_exist_ok=True)
        await successor.start()
        return successor

    async def closed(self, config=None, version=None, volume_bytes=None):
        pod = self.held(config, version, volume_bytes)
        await pod.start()
        await pod.ready()
        return pod

    async def open(self, config=None, volume_bytes=None):
        pod = await self.closed(config, volume_bytes=volume_bytes)
        await pod.session.apply_posture(Posture("open"))
        return pod

    async def follower_of(self, active, config=None, version=None):
        standby = await self.closed(config, version)
        await active.session.apply_posture(Posture("open", followers=(standby.name,), guarded=True))
        await standby.session.apply_posture(Posture("following", active.address))
        await standby.state_when(lambda state: state.linked and state.durable)
        await active.state_when(lambda state: state.writable)
        return standby

    async def remove(self):
        for pod in self._made:
            await pod.remove()
        for folder in self._mounts:
            subprocess.run(["umount", "--lazy", folder], check=True)

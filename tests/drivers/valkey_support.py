"""Real Valkey engines on loopback, each under the script that is process 1 of its pod."""

import valkey

from tests.drivers.container import HOST, Container
from tests.router.proxy_support import free_ports
from underway.api import EngineSettings
from underway.drivers import Posture
from underway.drivers.valkey.driver import ValkeyDriver
from underway.lab import program

CREDENTIALS = ValkeyDriver().new_credentials()


class Pod(Container):
    credentials = CREDENTIALS

    def __init__(self, folder, name, server, config):
        self.name, (self.port,) = name, free_ports(1)
        self.driver = ValkeyDriver(self.port)
        self.settings = EngineSettings(driver="valkey", image="valkey", config=config | {"bind": HOST})
        # Only this program, since the script prefers Valkey where both are there.
        folder.mkdir(parents=True)
        (folder / server.name).symlink_to(server)
        self.create(folder, self.driver.launch(name, self.settings), folder)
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

    def operator(self):
        return self.client("operator", CREDENTIALS["operator-password"])


class Pods:
    def __init__(self, folder, version):
        self._folder = folder
        self.version = version
        self._made = []

    def held(self, config=None, version=None):
        name = f"s1-e{len(self._made) + 1}"
        server = program("valkey-server", version or self.version)
        self._made.append(Pod(self._folder / name, name, server, config or {}))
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

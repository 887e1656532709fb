"""A real pair under the real driver, behind two real routers. The test plays the failover controller."""

import asyncio
import contextlib
import itertools

from msgspec.structs import replace

from tests.drivers.container import HOST, accounts_of
from tests.drivers.valkey_support import CREDENTIALS
from tests.router.proxy_support import PATIENCE_S, running
from tests.support.ports import free_ports
from underway.api import User
from underway.drivers import CLOSED, Account, Credential, Posture
from underway.lab import program
from underway.relay.impl.resp import Frames, pack
from underway.router.impl.haproxy import HAProxy
from underway.router.route import Route

KEY = "the-routers-key"
PASSWORD = CREDENTIALS["password"]
USERS = (User(name="writer", access="write"), User(name="reader", access="read"))


class Wire:
    """It carries replication, and can hold that up without closing anything."""

    def __init__(self, port):
        self.passing = asyncio.Event()
        self.passing.set()
        self._port = port

    async def open(self, stack):
        server = await asyncio.start_server(self._carry, HOST)
        stack.callback(server.close)
        self.address = f"{HOST}:{server.sockets[0].getsockname()[1]}"
        return self

    async def _carry(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(HOST, self._port)
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                await self.passing.wait()
                writer.write(data)
                await writer.drain()


class Raw:
    """A client that shows the very bytes, and never connects again."""

    def __init__(self, reader, writer):
        self.reader, self.writer, self._unread = reader, writer, b""

    def send(self, *commands):
        self.writer.write(b"".join(pack(*each.encode().split()) for each in commands))
        return self

    async def reply(self):
        """The next frame, or nothing once the connection is closed."""
        frames, at = Frames(), 0
        async with asyncio.timeout(PATIENCE_S):
            while True:
                at = frames.advance(self._unread, at)
                if not frames.open:
                    reply, self._unread = self._unread[:at], self._unread[at:]
                    return reply
                data = b""
                with contextlib.suppress(ConnectionError):
                    data = await self.reader.read(1 << 20)
                if not data:
                    return b""
                self._unread += data

    async def ask(self, *commands):
        self.send(*commands)
        return [await self.reply() for _ in commands][-1]


class Stage:
    def __init__(self, pods, folder, stack):
        self._pods, self._folder, self._stack = pods, folder, stack
        self._revisions = itertools.count(1)
        self.routers, self.ports = [], free_ports(2)

    async def build(self):
        # Its first download blocks the loop, which later carries the replication.
        haproxy = program("haproxy")
        self.active, self.standby = await self._pods.closed(), await self._pods.closed()
        accounts = accounts_of(self.active.driver, CREDENTIALS, writer="writes", reader="reads")
        self.accounts = replace(accounts, router=Account(current=Credential("", KEY)))
        self._wires = {}
        for pod in self.active, self.standby:
            await pod.apply(self.accounts, replace(pod.settings, users=USERS))
            self._wires[pod] = await Wire(pod.port).open(self._stack)
        await self._pair()
        await self.standby.state_when(lambda state: state.linked and state.durable)
        for number in range(len(self.ports)):
            (workdir := self._folder / f"router{number}").mkdir()
            proxy = HAProxy(haproxy, workdir, [], HOST)
            self.routers.append(await self._stack.enter_async_context(running(proxy)))
        await self.route(self.active.address)
        return self

    @property
    def replication(self):
        return self._wires[self.active].passing

    async def client(self, router=0, login=f"AUTH {PASSWORD}"):
        client = Raw(*await asyncio.open_connection(HOST, self.ports[router]))
        self._stack.callback(client.writer.close)
        assert not login or not (await client.ask(login)).startswith(b"-")
        return client

    async def route(self, address, routers=(0, 1), **more):
        revision, more = next(self._revisions), {"barrier": True, "key": KEY} | more
        routes = {each: Route("s1", self.ports[each], "data", revision, address, **more) for each in routers}
        await asyncio.gather(*(self.routers[each].set_route(route) for each, route in routes.items()))

    async def forewarn(self):
        await self.route(self.active.address, successor=self.standby.address)

    async def hold(self, routers=(0, 1)):
        await self.route(None, routers, draining=self.active.address, successor=self.standby.address)

    async def fence(self):
        fenced = Posture("fenced", followers=(self.standby.name,), sealed=True)
        return await self.active.session.apply_posture(fenced)

    async def take_over(self, fenced):
        await self.standby.state_when(lambda state: state.position >= fenced.position)
        self.active, self.standby = self.standby, self.active
        await self._pair()

    async def switch_over(self):
        await self.forewarn()
        await self.hold()
        await self.take_over(fenced := await self.fence())
        await self.route(self.active.address, inherits=fenced.history)

    async def fail_over(self, routers=(0, 1)):
        """With no word to the old active, and no wait for its guard."""
        await self.route(None, routers, successor=self.standby.address)
        await self.standby.session.apply_posture(CLOSED)
        self.active, self.standby = self.standby, self.active
        await self.active.session.apply_posture(Posture("open", sealed=True))
        await self.route(self.active.address, routers)

    async def _pair(self):
        guarded = Posture("open", followers=(self.standby.name,), guarded=True, sealed=True)
        await self.active.session.apply_posture(guarded)
        following = Posture("following", self._wires[self.active].address, sealed=True)
        await self.standby.session.apply_posture(following)
        await self.active.state_when(lambda state: state.writable)

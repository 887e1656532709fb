"""A link leads to one process of one engine. It ends with its side connection, which is never replaced.

Sessions connect only after that connection is there, so the barrier asks the very process that has replied.
"""

import asyncio
import contextlib
from functools import partial
from typing import NoReturn, Self

from underway.core import Backoff, Unavailable, until_set
from underway.drivers.valkey.barrier import ROUTER_USER
from underway.relay.impl import cursors
from underway.relay.impl.barrier import Barrier, field_of
from underway.relay.impl.conversation import Gate, Shared
from underway.relay.impl.resp import bulk_at, pack
from underway.relay.impl.session import Session, Upstream
from underway.relay.impl.side import SideConnection
from underway.relay.impl.sockets import Keyring
from underway.relay.impl.spares import Dial, Spares
from underway.relay.orders import Engine, Lead

_POLL_S = 0.002
_SHARES = 16
_ARRIVING = b"underway:router:arriving"
"""A router listens here until its subscribers and scripts have arrived. The others wait for that."""


class Link:
    def __init__(
        self,
        side: SideConnection,
        dial: Dial,
        shared: Shared,
        hold_s: float,
    ) -> None:
        self.gate = Gate.SHUT
        self.admits = False
        """Sessions may connect, though the gate may still be shut."""
        self.tag = 0
        self.sessions: set[Session] = set()
        self.barrier = Barrier(side, shared, self.sessions, hold_s)
        self.spares = Spares(dial)
        self._dial = dial
        self._side = side
        self._scripts = shared.scripts
        self._loaded: set[bytes] = set()
        self._announced = False

    @classmethod
    async def open(cls, engine: Engine, lead: Lead, keyring: Keyring, shared: Shared, hold_s: float) -> Self:
        side = await keyring.connect(SideConnection, engine, lead.server_name)
        link = cls(
            side, partial(keyring.connect, engine=engine, server_name=lead.server_name), shared, hold_s
        )
        try:
            hello, *_, server = await side.ask(
                pack(b"HELLO", b"3", b"AUTH", ROUTER_USER.encode(), lead.key.encode()),
                pack(b"CLIENT", b"NO-EVICT", b"on"),
                # A subscriber is never timed out as idle.
                pack(b"SSUBSCRIBE", b"underway:router:idle"),
                pack(b"INFO", b"server"),
            )
            if hello.startswith(b"-"):
                raise Unavailable(f"{engine.host} answered: {hello[1:].decode(errors='replace').strip()}")
            if server.startswith(b"-BUSY "):
                # A client may be coming to end that script. Nothing else gets through on this link.
                link.barrier.was_primary = not lead.reads
            elif not lead.reads:
                # The connections of a pool may lead to several standbys, where a scan would never end.
                link.tag = cursors.tag_of(field_of(server, b"\nrun_id:"))
        except BaseException:
            side.close()
            raise
        return link

    @property
    def ended(self) -> bool:
        return self._side.ended.is_set()

    async def run(self) -> None:
        """Run the barrier until the link ends."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.barrier.run())
                tasks.create_task(self._fail_at_the_end())
        except* Unavailable:
            pass
        finally:
            self.close()

    async def connect(self, upstream: Upstream) -> None:
        if not self.spares.give(upstream):
            await self._dial(lambda: upstream)

    async def open_spares(self, wanted: int) -> None:
        """Take only a share of the engine's room, which other routers and the old active need too."""
        (clients,) = await self._side.ask(pack(b"INFO", b"clients"))
        room = int(field_of(clients, b"\nmaxclients:")) - int(field_of(clients, b"\nconnected_clients:"))
        for _ in range(min(wanted, room // _SHARES)):
            await self.spares.open()

    def open_gate(self) -> None:
        self._withdraw()
        self.gate = Gate.OPEN
        for session in list(self.sessions):
            session.pump()

    def close(self) -> None:
        self.gate, self.admits = Gate.SHUT, False
        self._side.close()
        self.spares.close()

    async def until_primary(self) -> None:
        backoff = Backoff(first_s=_POLL_S, cap_s=0.1)
        while await self.barrier.look() and not self.barrier.was_primary:
            await asyncio.sleep(backoff.next_s())

    async def drain(self, stirred: asyncio.Event, within_s: float) -> None:
        """Wait until no command is under way. Blocked ones are taken back, to be sent again."""
        busy, self.gate, self.admits = list(self.sessions), Gate.DRAINING, False
        for session in filter(_busy, busy):
            session.pump()
        try:
            with contextlib.suppress(TimeoutError, Unavailable):
                async with asyncio.timeout(within_s):
                    while (
                        busy := [each for each in busy if each.way is self and _busy(each)]
                    ) and not self.ended:
                        stirred.clear()
                        ids = filter(None, (each.conversation.id_to_unblock() for each in busy))
                        await self._side.ask(*(pack(b"CLIENT", b"UNBLOCK", each, b"ERROR") for each in ids))
                        await until_set(stirred, _POLL_S)
        finally:
            if self.gate is Gate.DRAINING:
                self.gate = Gate.SHUT

    async def fetch_scripts(self) -> None:
        """Ask for the scripts that clients have only named. Redis does not tell."""
        unknown = [sha for sha, body in self._scripts.bodies.items() if not body]
        replies = await self._side.ask(*(pack(b"SCRIPT", b"SHOW", sha) for sha in unknown))
        for sha, reply in zip(unknown, replies, strict=True):
            if reply.startswith(b"$"):
                self._scripts.used(sha, bulk_at(reply, 0)[0])

    async def load_scripts(self) -> None:
        known = {sha: body for sha, body in self._scripts.bodies.items() if body}
        new, self._loaded = known.keys() - self._loaded, set(known)
        await self._side.ask(*(pack(b"SCRIPT", b"LOAD", known[sha]) for sha in new))

    async def announce(self) -> None:
        if not self._announced:
            self._announced = True
            await self._side.ask(pack(b"SSUBSCRIBE", _ARRIVING))

    async def meet(self) -> None:
        """Say that this router has arrived, and wait until every other one has."""
        self._withdraw()
        while True:
            (count,) = await self._side.ask(pack(b"PUBSUB", b"SHARDNUMSUB", _ARRIVING))
            if count.endswith(b":0\r\n") or count.startswith(b"-"):
                return
            await asyncio.sleep(_POLL_S / 2)

    def _withdraw(self) -> None:
        if self._announced:
            self._announced = False
            self._side.tell(pack(b"SUNSUBSCRIBE", _ARRIVING))

    async def _fail_at_the_end(self) -> NoReturn:
        await self._side.ended.wait()
        raise Unavailable("the engine has closed the connection")


def _busy(session: Session) -> bool:
    # A subscriber's messages need not stop coming.
    holds = session.holds and not session.conversation.state.listening
    return holds or (session.hears and not session.conversation.settled)

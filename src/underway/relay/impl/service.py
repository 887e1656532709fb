"""This module keeps one Service's sessions with the engines that its lead names."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from underway.core import Backoff, Unavailable, until_set
from underway.relay.impl.acceptor import Acceptor, Census
from underway.relay.impl.conversation import Conversation, Gate, Shared
from underway.relay.impl.link import Link
from underway.relay.impl.session import Session
from underway.relay.impl.sockets import Keyring
from underway.relay.orders import Engine, Lead

_POLL_S = 0.005
_HOLD_S = 30.0
"""A session is closed once it has waited this long for an engine, or for a standby's confirmation."""
_DRAIN_S = 0.2
"""A hold is answered after this long at the latest. The agent waits a little longer."""
_WARMING_S = 0.15
"""Word of a coming switchover is answered after this long at the latest."""
_PARTING_S = 0.1
"""An engine that is left gets this long for its last replies."""
_MEETING_S = 0.5
"""Commands wait this long for every router's subscribers and scripts."""
_VERDICT_S = 1.0
"""Outside a hold, the sessions of an engine that has gone wait this long for word of its successor."""
_IDLE_AFTER_S = 1.0
"""Idle sessions connect to a new engine after this long, when the busy ones are done."""


class Service:
    def __init__(self, lead: Lead, listening: socket.socket, keyring: Keyring, census: Census) -> None:
        self.hold_s = _HOLD_S
        self.stirred = asyncio.Event()
        self.leaving = False
        self._lead = lead
        self._keyring = keyring
        self._census = census
        self._shared = Shared(lead.key)
        self._sessions: set[Session] = set()
        self._links: dict[Engine, Link] = {}
        self._fallen: set[Link] = set()
        """These have ended. The next lead says whether the replies that they hold may leave."""
        self._dialling: dict[Engine, asyncio.Task[None]] = {}
        self._opening: dict[Link, asyncio.Task[None]] = {}
        self._obeying: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._acceptor = Acceptor(
            listening,
            lead.requires_tls,
            lambda: keyring.shown.get(self._lead.certificate),
            lambda: Session(self, Conversation(self._shared)),
            census,
        )

    @property
    def holding(self) -> bool:
        return not self._lead.engines

    def follow(self, lead: Lead) -> asyncio.Task[None] | None:
        """Follow the lead. Return a task if the switchover's next step should wait for that."""
        before, self._lead, self._shared.key = self._lead, lead, lead.key
        if (before.identity, before.requires_tls) != (lead.identity, lead.requires_tls):
            self._acceptor.requires_tls = lead.requires_tls
            self._close_sessions()
        if self._obeying:
            self._obeying.cancel()
        self._obeying = None
        if not lead.draining:
            for link in list(self._fallen):
                self._retire(link)
            for engine in self._links.keys() - {*lead.engines, lead.successor}:
                self._retire(self._links.pop(engine))
        if self.holding:
            for session in [each for each in self._sessions if each.abandoned]:
                session.close()
            for link in self._links.values():
                self._shut(link)
            self._obeying = self._spawn(self._hold(lead))
        elif lead.successor and self._sessions:
            self._obeying = self._spawn(self._warm(lead.successor))
        self._steer()
        return self._obeying

    def stop(self) -> asyncio.Task[None]:
        """Take no more clients, and close each session once it has no command under way."""
        self._acceptor.close()
        for link in self._links.values():
            self._shut(link)
        return asyncio.create_task(self._stop())

    def close_idle(self) -> None:
        """From now on, close each session as soon as it has nothing under way."""
        self.leaving = True
        self._acceptor.close_silent()
        for session in list(self._sessions):
            session.close_if_idle()

    def join(self, session: Session) -> None:
        self._sessions.add(session)
        self._census.clients += 1
        if not self._links:
            self._steer()

    def leave(self, session: Session) -> None:
        self._sessions.remove(session)
        self._census.clients -= 1

    def way(self) -> Link | None:
        admitting = (each for each in self._links.values() if each.admits)
        return min(admitting, key=lambda link: len(link.sessions), default=None)

    def _steer(self) -> None:
        """Dial the engines that are wanted, and open those that serve. An unused Service dials none."""
        lead, wanted = self._lead, set()
        if lead.key and (self._sessions or self._links or self._shared.scripts.bodies):
            wanted = {*lead.engines, *filter(None, [lead.successor])}
        for engine in self._dialling.keys() - wanted:
            self._dialling.pop(engine).cancel()
        for engine in wanted:
            if (link := self._links.get(engine)) is None:
                if engine not in self._dialling:
                    self._dialling[engine] = self._spawn(self._dial(engine))
            elif engine in lead.engines and link not in self._opening:
                self._opening[link] = self._spawn(self._open_or_close(link))

    async def _dial(self, engine: Engine) -> None:
        backoff, said = Backoff(first_s=0.01, cap_s=0.5), ""
        while True:
            try:
                link = await Link.open(engine, self._lead, self._keyring, self._shared, self.hold_s)
                break
            except Unavailable as error:
                if str(error) != said:
                    said, name = str(error), self._lead.service
                    logging.getLogger("relay").warning("%s: %s", name, said, extra={"subdomain": name})
            await asyncio.sleep(backoff.next_s())
        del self._dialling[engine]
        self._links[engine] = link
        self._spawn(self._run(engine, link))
        self.stirred.set()
        self._steer()

    async def _run(self, engine: Engine, link: Link) -> None:
        await asyncio.wait([self._spawn(link.run())])
        if self._links.get(engine) is not link:
            return
        del self._links[engine]
        self._shut(link)
        self._fallen.add(link)
        # An engine that closes every link at once must not be dialled without a pause.
        await asyncio.sleep(_POLL_S)
        self._steer()
        if not self._lead.reads:
            await asyncio.sleep(_VERDICT_S)
            await self._until(lambda: link not in self._fallen or not self._lead.draining, self.hold_s, 0.1)
        if link in self._fallen:
            self._retire(link)

    async def _warm(self, engine: Engine) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WARMING_S):
                await self._until(lambda: engine in self._links, _WARMING_S)
                if link := self._links.get(engine):
                    await link.open_spares(len(self._sessions))

    async def _hold(self, lead: Lead) -> None:
        links = [each for each in self._links.values() if each.sessions]
        draining = (each.drain(self.stirred, _DRAIN_S) for each in links)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_S):
                # A slow session must not cost the others their messages.
                await asyncio.gather(self._prepare(lead.successor, links), *draining)
                await self._prepare(lead.successor, links)

    async def _prepare(self, engine: Engine | None, links: list[Link]) -> None:
        """Have the other routers wait at that engine for this one's subscribers and scripts."""
        if not (engine and (self._shared.scripts.bodies or self._listeners())):
            return
        await self._until(lambda: engine in self._links, _DRAIN_S)
        with contextlib.suppress(Unavailable):
            if successor := self._links.get(engine):
                await successor.announce()
                for link in links:
                    await link.fetch_scripts()
                self._spawn(successor.load_scripts())

    async def _open_or_close(self, link: Link) -> None:
        try:
            await self._open(link)
        except Unavailable:
            link.close()

    async def _open(self, link: Link) -> None:
        """Let the sessions in. No command goes before every router's subscribers listen again."""
        if self._lead.reads:
            await link.barrier.look()
        else:
            await link.until_primary()
            for fallen in list(self._fallen):
                self._retire(fallen)
        link.admits = True
        for session in list(self._sessions):
            session.pump()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MEETING_S):
                await link.load_scripts()
                if not self._lead.reads:
                    listeners = self._listeners()
                    await self._until(lambda: all(_arrived(each, link) for each in listeners), self.hold_s)
                    await link.meet()
        link.open_gate()
        # A password may run out before an idle session next speaks.
        await asyncio.sleep(_IDLE_AFTER_S)
        for session in [each for each in self._sessions if each.way is None]:
            if dialling := session.attach():
                await asyncio.wait([dialling])
        link.spares.close()

    def _shut(self, link: Link) -> None:
        link.gate, link.admits = Gate.SHUT, False
        if opening := self._opening.pop(link, None):
            opening.cancel()

    def _retire(self, link: Link) -> None:
        self._fallen.discard(link)
        self._shut(link)
        inherited = bool(link.barrier.history) and link.barrier.history == self._lead.inherits.encode()
        self._part(link, inherited)
        self._spawn(self._finish_with(link, inherited))

    def _part(self, link: Link, inherited: bool) -> bool:
        """Let go of the sessions that have had all that the engine will send. Return whether all have."""
        for session in list(link.sessions):
            conversation = session.conversation
            expects = session.hears and (conversation.state.listening or not conversation.quiet)
            if not (expects or (session.holds and not (inherited or link.ended))):
                session.part(inherited)
        return not link.sessions

    async def _finish_with(self, link: Link, inherited: bool) -> None:
        draining = self._spawn(link.drain(asyncio.Event(), _PARTING_S))
        try:
            await self._until(lambda: self._part(link, inherited), _PARTING_S)
        finally:
            draining.cancel()
            link.close()
            for session in list(link.sessions):
                session.part(inherited)

    async def _stop(self) -> None:
        links = list(self._links.values())
        for task in (*self._dialling.values(), *filter(None, [self._obeying])):
            task.cancel()
        await asyncio.gather(*(each.drain(asyncio.Event(), _DRAIN_S) for each in links))
        self._close_sessions()
        for task in self._tasks:
            task.cancel()

    def _close_sessions(self) -> None:
        for session in list(self._sessions):
            session.close()

    def _listeners(self) -> list[Session]:
        return [each for each in self._sessions if each.conversation.state.listening]

    async def _until(self, condition: Callable[[], bool], at_most_s: float, every_s: float = _POLL_S) -> None:
        loop = asyncio.get_running_loop()
        ends_at = loop.time() + at_most_s
        while not condition() and loop.time() < ends_at:
            self.stirred.clear()
            await until_set(self.stirred, every_s)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._note_end)
        return task

    def _note_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        # A link that ends is dealt with where it runs.
        if not (task.cancelled() or isinstance(task.exception(), Unavailable)):
            task.result()


def _arrived(session: Session, link: Link) -> bool:
    return session.closed or (session.way is link and session.attached)

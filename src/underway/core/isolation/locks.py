"""Each role has one lock at its resource operator. Like a leader, a process acts only while it holds it."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from aiohttp import web

from underway import __version__
from underway.core import Backoff, Handle, Refused, Supervisor, Unavailable
from underway.core.isolation.channel import Channel
from underway.core.web import Socket, Token, accept, dial

ROLES_PATH = "/v1/roles/{name}/{part}"

_AGAIN_S = 0.5


@dataclass
class _Lock:
    channel: Channel[Any]
    holder: str | None = None
    sockets: list[Socket] = field(default_factory=list)


class RoleLocks:
    def __init__(self) -> None:
        self._locks: dict[str, _Lock] = {}

    def offer(self, name: str, channel: Channel[Any]) -> None:
        self._locks[name] = _Lock(channel)

    async def withdraw(self, *names: str) -> None:
        for lock in [self._locks.pop(name) for name in names if name in self._locks]:
            await _close(lock)

    async def attend(self, request: web.Request) -> web.StreamResponse:
        """Serve one of a role's two sockets, one for each end's calls. The first comer keeps the lock."""
        lock, holder = self._locks.get(name := request.match_info["name"]), request.query.get("holder")
        if lock is None or lock.holder not in (None, holder) or request.query.get("version") != __version__:
            raise web.HTTPConflict(text="there is no free lock for that role and version")
        lock.holder, socket = holder, None
        try:
            lock.sockets.append(socket := await accept(request))
            if self._locks.get(name) is lock:
                await (lock.channel.listen if request.match_info["part"] == "speak" else lock.channel.speak)(
                    socket
                )
            return socket
        finally:
            if socket:
                lock.sockets.remove(socket)
            await _close(lock)
            if not lock.sockets and lock.holder == holder:
                lock.holder = None


async def _close(lock: _Lock) -> None:
    for socket in list(lock.sockets):
        await socket.close()


class Role(Protocol):
    @property
    def channel(self) -> Channel[Any]: ...

    async def run(self) -> None: ...


async def take_lock(
    address: str,
    name: str,
    token: Token,
    make: Callable[[Supervisor], Awaitable[Role]],
    acting: Handle[Role] | None = None,
) -> NoReturn:
    """Run the role whenever this process has its lock. Losing the lock drops all of the role's state."""
    log, acting = logging.getLogger(name), acting or Handle()
    while True:
        try:
            # The role's caches come first: nobody would answer the connections' heartbeats while they fill.
            async with Supervisor() as services, contextlib.AsyncExitStack() as connections:
                role = await make(services)
                sockets = await _dial_until_locked(connections, address, name, token)
                with acting.bind(role):
                    await _act(role, name, *sockets)
            log.warning("has lost its lock")
        except (Unavailable, Refused) as error:
            log.warning("%s", error)
            await asyncio.sleep(_AGAIN_S)


async def _dial_until_locked(
    connections: contextlib.AsyncExitStack, address: str, name: str, token: Token
) -> list[Socket]:
    log, backoff, complained = logging.getLogger(name), Backoff(first_s=0.05, cap_s=_AGAIN_S), False
    while True:
        query = f"?holder={secrets.token_hex(8)}&version={__version__}"
        paths = (ROLES_PATH.format(name=name, part=part) for part in ("speak", "listen"))
        try:
            sockets = [
                await connections.enter_async_context(dial(f"{token.scheme}://{address}{path}{query}", token))
                for path in paths
            ]
        except Unavailable as error:
            await connections.aclose()
            if not complained:
                log.info("waits for its lock: %s", error)
            complained = True
            await asyncio.sleep(backoff.next_s())
        else:
            log.info("has its lock")
            return sockets


async def _act(role: Role, name: str, speaking: Socket, listening: Socket) -> None:
    async def run() -> None:
        await role.channel.heard.wait()
        await role.run()

    async with Supervisor() as supervisor, asyncio.TaskGroup() as tasks:
        supervisor.start(name, run)
        halves = [
            tasks.create_task(role.channel.speak(speaking)),
            tasks.create_task(role.channel.listen(listening)),
        ]
        await asyncio.wait(halves, return_when=asyncio.FIRST_COMPLETED)
        for half in halves:
            half.cancel()

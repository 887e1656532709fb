"""Each role has one seat at its resource operator. As a leader does, a process acts only while it has it."""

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
from underway.core.isolation.end import End
from underway.core.web import Socket, Token, accept, dial

ROLES_PATH = "/v1/roles/{name}/{part}"

_AGAIN_S = 0.5


@dataclass
class _Seat:
    end: End[Any]
    holder: str | None = None
    sockets: list[Socket] = field(default_factory=list)


class Seats:
    def __init__(self) -> None:
        self._seats: dict[str, _Seat] = {}

    def offer(self, name: str, end: End[Any]) -> None:
        self._seats[name] = _Seat(end)

    async def withdraw(self, *names: str) -> None:
        for seat in [self._seats.pop(name) for name in names if name in self._seats]:
            await _close(seat)

    async def attend(self, request: web.Request) -> web.StreamResponse:
        """A line is two sockets, one for each end's calls. Whoever has come first keeps the seat."""
        seat, holder = self._seats.get(name := request.match_info["name"]), request.query.get("holder")
        if seat is None or seat.holder not in (None, holder) or request.query.get("version") != __version__:
            raise web.HTTPConflict(text="there is no free seat for that role and version")
        seat.holder, socket = holder, None
        try:
            seat.sockets.append(socket := await accept(request))
            if self._seats.get(name) is seat:
                await (seat.end.listen if request.match_info["part"] == "speak" else seat.end.speak)(socket)
            return socket
        finally:
            if socket:
                seat.sockets.remove(socket)
            await _close(seat)
            if not seat.sockets and seat.holder == holder:
                seat.holder = None


async def _close(seat: _Seat) -> None:
    for socket in list(seat.sockets):
        await socket.close()


class Role(Protocol):
    @property
    def end(self) -> End[Any]: ...

    async def run(self) -> None: ...


async def take_seat(
    address: str,
    name: str,
    token: Token,
    make: Callable[[Supervisor], Awaitable[Role]],
    seated: Handle[Role] | None = None,
) -> NoReturn:
    """Run the role whenever this process has its seat. Losing that drops all of its state."""
    log, seated = logging.getLogger(name), seated or Handle()
    while True:
        try:
            # Its caches come first: nobody would answer the line's heartbeat while they fill.
            async with Supervisor() as services, contextlib.AsyncExitStack() as line:
                role = await make(services)
                sockets = await _sit_down(line, address, name, token)
                with seated.bind(role):
                    await _act(role, name, *sockets)
            log.warning("has lost its seat")
        except (Unavailable, Refused) as error:
            log.warning("%s", error)
            await asyncio.sleep(_AGAIN_S)


async def _sit_down(line: contextlib.AsyncExitStack, address: str, name: str, token: Token) -> list[Socket]:
    log, backoff, complained = logging.getLogger(name), Backoff(first_s=0.05, cap_s=_AGAIN_S), False
    while True:
        query = f"?holder={secrets.token_hex(8)}&version={__version__}"
        paths = (ROLES_PATH.format(name=name, part=part) for part in ("speak", "listen"))
        try:
            sockets = [
                await line.enter_async_context(dial(f"http://{address}{path}{query}", token))
                for path in paths
            ]
        except Unavailable as error:
            await line.aclose()
            if not complained:
                log.info("waits for its seat: %s", error)
            complained = True
            await asyncio.sleep(backoff.next_s())
        else:
            log.info("has its seat")
            return sockets


async def _act(role: Role, name: str, speaking: Socket, listening: Socket) -> None:
    async def run() -> None:
        await role.end.heard.wait()
        await role.run()

    async with Supervisor() as supervisor, asyncio.TaskGroup() as tasks:
        supervisor.start(name, run)
        halves = [tasks.create_task(role.end.speak(speaking)), tasks.create_task(role.end.listen(listening))]
        await asyncio.wait(halves, return_when=asyncio.FIRST_COMPLETED)
        for half in halves:
            half.cancel()

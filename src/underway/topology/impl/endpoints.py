"""The masters' HTTP API, as the leader serves it."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from underway.core import Handle, Refused, Unavailable
from underway.topology.interface import Subdomains


class _Move(msgspec.Struct, forbid_unknown_fields=True):
    to: str | None = None
    accept_loss: bool = False


class Endpoints:
    def __init__(self, subdomains: Handle[Subdomains]) -> None:
        self._subdomains = subdomains

    async def live(self, _: web.Request) -> web.Response:
        async def figures() -> object:
            return self._subdomains.get().live()

        return await _answer(figures)

    async def switchover(self, request: web.Request) -> web.Response:
        move = await _move(request)
        return await _answer(lambda: self._subdomains.get().switch_over(request.match_info["name"], move.to))

    async def failover(self, request: web.Request) -> web.Response:
        move = await _move(request)
        name = request.match_info["name"]
        return await _answer(lambda: self._subdomains.get().fail_over(name, move.to or "", move.accept_loss))


async def _move(request: web.Request) -> _Move:
    try:
        return msgspec.json.decode(await request.read(), type=_Move)
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def _answer(work: Callable[[], Awaitable[object]]) -> web.Response:
    try:
        return web.Response(body=msgspec.json.encode(await work()), content_type="application/json")
    except Refused as error:
        return web.Response(status=409, text=str(error))
    except Unavailable as error:
        return web.Response(status=503, text=str(error))

"""The masters' HTTP API, as the leader serves it."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from underway.core import Handle, Refused, Unavailable
from underway.topology.interface import Subdomains


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    engine: str | None = None
    dataset: str | None = None
    accept_loss: bool = False


class Endpoints:
    def __init__(self, subdomains: Handle[Subdomains]) -> None:
        self._subdomains = subdomains

    async def live(self, _: web.Request) -> web.Response:
        async def figures() -> object:
            return self._subdomains.get().live()

        return await _answer(figures)

    async def switchover(self, request: web.Request) -> web.Response:
        body = await _body(request)
        return await _answer(
            lambda: self._subdomains.get().switch_over(request.match_info["name"], body.engine)
        )

    async def failover(self, request: web.Request) -> web.Response:
        body = await _body(request)
        name = request.match_info["name"]
        return await _answer(lambda: self._subdomains.get().fail_over(name, body.engine, body.accept_loss))

    async def reseed(self, request: web.Request) -> web.Response:
        body = await _body(request)
        if (engine := body.engine) is None:
            raise web.HTTPBadRequest(text="name the engine")
        return await _answer(lambda: self._subdomains.get().reseed(request.match_info["name"], engine))

    async def retry(self, request: web.Request) -> web.Response:
        body = await _body(request)
        name = request.match_info["name"]
        return await _answer(lambda: self._subdomains.get().retry(name, body.engine, body.dataset))


async def _body(request: web.Request) -> _Request:
    try:
        return msgspec.json.decode(await request.read(), type=_Request)
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def _answer(work: Callable[[], Awaitable[object]]) -> web.Response:
    try:
        return web.Response(body=msgspec.json.encode(await work()), content_type="application/json")
    except Refused as error:
        return web.Response(status=409, text=str(error))
    except Unavailable as error:
        return web.Response(status=503, text=str(error))

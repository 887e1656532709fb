"""The leader serves the masters' HTTP API with these handlers."""

from typing import Any

import msgspec
from aiohttp import web

from underway.api import Release
from underway.core import Handle
from underway.core.web import answer, body_of
from underway.masters.topology.commands import Command, FailOver, Reseed, SwitchOver
from underway.masters.topology.interface import PlanSource, Subdomains


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    engine: str | None = None
    dataset: str | None = None
    accept_loss: bool = False
    site_down: bool = False


class Endpoints:
    def __init__(self, subdomains: Handle[Subdomains], plan_source: Handle[PlanSource]) -> None:
        self._subdomains = subdomains
        self._plan_source = plan_source

    async def outlook(self, _: web.Request) -> web.Response:
        return await answer(lambda: self._plan_source.get().outlook())

    async def check(self, request: web.Request) -> web.Response:
        release = await body_of(request, Release)
        return await answer(lambda: self._plan_source.get().check(release))

    async def live(self, _: web.Request) -> web.Response:
        async def figures() -> object:
            return self._subdomains.get().live()

        return await answer(figures)

    async def queue(self, _: web.Request) -> web.Response:
        async def entries() -> object:
            return self._subdomains.get().queue()

        return await answer(entries)

    async def switchover(self, request: web.Request) -> web.Response:
        return await self._ask(request, SwitchOver((await body_of(request, _Request)).engine))

    async def failover(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        return await self._ask(request, FailOver(body.engine, body.accept_loss, body.site_down))

    async def reseed(self, request: web.Request) -> web.Response:
        if (engine := (await body_of(request, _Request)).engine) is None:
            raise web.HTTPBadRequest(text="name the engine")
        return await self._ask(request, Reseed(engine))

    async def _ask(self, request: web.Request, command: Command[Any]) -> web.Response:
        return await answer(lambda: self._subdomains.get().ask(request.match_info["name"], command))

    async def retry(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        name = request.match_info["name"]
        return await answer(lambda: self._subdomains.get().retry(name, body.engine, body.dataset))

"""The leader serves the masters' HTTP API with these handlers."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from underway.api import MAX_GRACE_S, Release
from underway.core import Handle
from underway.core.web import answer, body_of
from underway.masters.topology.commands import Command, FailOver, Reseed, Rotate, SwitchOver
from underway.masters.topology.impl.plan_source import PlanSource
from underway.masters.topology.impl.resource_operator import SubdomainResourceOperator


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    engine: str | None = None
    dataset: str | None = None
    accept_loss: bool = False
    site_down: bool = False
    user: str | None = None
    grace_s: Annotated[int, msgspec.Meta(ge=0, le=MAX_GRACE_S)] | None = None


@dataclass(frozen=True)
class Endpoints:
    """The module binds the two handles for as long as this replica leads."""

    subdomains: Handle[SubdomainResourceOperator] = field(default_factory=Handle)
    plan_source: Handle[PlanSource] = field(default_factory=Handle)

    def routes(self) -> list[tuple[str, str, Handler]]:
        return [
            ("GET", "/v1/live", self.live),
            ("GET", "/v1/queue", self.queue),
            ("GET", "/v1/outlook", self.outlook),
            ("POST", "/v1/releases/check", self.check),
            ("POST", "/v1/subdomains/{name}/switchover", self.switchover),
            ("POST", "/v1/subdomains/{name}/failover", self.failover),
            ("POST", "/v1/subdomains/{name}/rotate", self.rotate),
            ("POST", "/v1/subdomains/{name}/reseed", self.reseed),
            ("POST", "/v1/subdomains/{name}/retry", self.retry),
        ]

    async def outlook(self, _: web.Request) -> web.Response:
        return await answer(lambda: self.plan_source.get().outlook())

    async def check(self, request: web.Request) -> web.Response:
        release = await body_of(request, Release)
        return await answer(lambda: self.plan_source.get().check(release))

    async def live(self, _: web.Request) -> web.Response:
        return await answer(lambda: self.subdomains.get().live())

    async def queue(self, _: web.Request) -> web.Response:
        return await answer(lambda: self.subdomains.get().queue())

    async def switchover(self, request: web.Request) -> web.Response:
        return await self._ask(request, SwitchOver((await body_of(request, _Request)).engine))

    async def failover(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        return await self._ask(request, FailOver(body.engine, body.accept_loss, body.site_down))

    async def rotate(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        return await self._ask(request, Rotate(body.user, body.grace_s))

    async def reseed(self, request: web.Request) -> web.Response:
        if (engine := (await body_of(request, _Request)).engine) is None:
            raise web.HTTPBadRequest(text="name the engine")
        return await self._ask(request, Reseed(engine))

    async def retry(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        name = request.match_info["name"]
        return await answer(lambda: self.subdomains.get().retry(name, body.engine, body.dataset))

    async def _ask(self, request: web.Request, command: Command[Any]) -> web.Response:
        return await answer(lambda: self.subdomains.get().ask(request.match_info["name"], command))

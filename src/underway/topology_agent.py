"""The topology-agent: does in its cluster what the masters ask, and reports back."""

from collections.abc import AsyncIterator, Sequence

from underway.engine import Engines
from underway.link import Call, DropRoute, EngineGone, EngineReport, SetRoute
from underway.router import Routers


class TopologyAgent:
    def __init__(self, engines: Engines, routers: Routers) -> None:
        self._engines = engines
        self._routers = routers

    def engines(self) -> Sequence[str]:
        return self._engines.names()

    def report(self, engine: str) -> EngineReport | EngineGone:
        return self._engines.report(engine)

    def changes(self) -> AsyncIterator[str]:
        return self._engines.changes()

    async def perform(self, call: Call) -> EngineReport | EngineGone | None:
        match call:
            case SetRoute():
                await self._routers.set_route(
                    call.subdomain, call.identity, call.revision, call.address, call.service_port
                )
            case DropRoute():
                await self._routers.drop_route(call.subdomain)
            case _:
                await self._engines.perform(call)
                return self.report(call.engine)
        return None

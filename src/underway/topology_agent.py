"""The topology-agent: does in its cluster what the masters ask, and reports back."""

from collections.abc import AsyncIterator, Sequence

from underway.binding import Bindings
from underway.datasets import Loaders
from underway.engine import Engines
from underway.link import (
    Call,
    DatasetCall,
    DatasetNews,
    DropRoute,
    EngineGone,
    EngineReport,
    Notice,
    SetBindable,
    SetRoute,
)
from underway.router import Routers


class TopologyAgent:
    def __init__(self, engines: Engines, routers: Routers, loaders: Loaders, bindings: Bindings) -> None:
        self._engines = engines
        self._routers = routers
        self._loaders = loaders
        self._bindings = bindings

    def engines(self) -> Sequence[str]:
        return self._engines.names()

    def report(self, engine: str) -> EngineReport | EngineGone:
        return self._engines.report(engine)

    def changes(self) -> AsyncIterator[str]:
        return self._engines.changes()

    def dataset_news(self) -> AsyncIterator[DatasetNews]:
        return self._loaders.news()

    async def perform(self, call: Call) -> Notice | None:
        if isinstance(call, DatasetCall):
            return await self._loaders.perform(call)
        match call:
            case SetRoute():
                await self._routers.set_route(
                    call.subdomain, call.identity, call.revision, call.address, call.service_port
                )
            case DropRoute():
                await self._routers.drop_route(call.subdomain)
            case SetBindable():
                await self._bindings.set_bindable(call)
            case _:
                await self._engines.perform(call)
                return self.report(call.engine)
        return None

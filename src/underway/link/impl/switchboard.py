"""The masters' end of the link. It alone holds the agents' connections."""

import itertools
import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

import msgspec

from underway.core import Clock, Feed, Unavailable
from underway.link.interface import Heard
from underway.link.messages import (
    AllReported,
    Call,
    DatasetNews,
    DatasetReport,
    EngineGone,
    EngineReport,
    LookAtDataset,
    Notice,
)
from underway.web import Caller, Socket

_CALL_S = 5.0


@dataclass
class _Connection:
    number: int
    caller: Caller[Call]
    reported: set[str] = field(default_factory=set)
    complete: bool = False


class Switchboard:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._log = logging.getLogger("link")
        self._numbers = itertools.count(1)
        self._decoder: msgspec.msgpack.Decoder[Notice] = msgspec.msgpack.Decoder(Notice)
        self._connections: dict[str, _Connection] = {}
        self._by_subdomain: dict[str, dict[str, Heard]] = {}
        self._by_engine: dict[str, Heard] = {}
        self._feed: Feed[str | None] = Feed(lambda: [None])
        self._dataset_news: Feed[DatasetNews] = Feed()
        self._looks: dict[tuple[str, str], DatasetReport] = {}

    def connection(self, cluster: str) -> int | None:
        found = self._connections.get(cluster)
        return found.number if found and found.complete else None

    def engines(self, subdomain: str) -> Mapping[str, Heard]:
        return dict(self._by_subdomain.get(subdomain, {}))

    def changes(self) -> AsyncIterator[str | None]:
        return self._feed.subscribe()

    async def call(self, cluster: str, call: Call) -> None:
        if cluster not in self._connections:
            raise Unavailable(f"the agent of {cluster} is not connected")
        await self._connections[cluster].caller.call(call, _CALL_S)

    async def look(self, cluster: str, call: LookAtDataset) -> DatasetReport:
        await self.call(cluster, call)
        if report := self._looks.pop((call.subdomain, call.dataset), None):
            return report
        raise Unavailable(f"the agent of {cluster} has connected anew")

    def dataset_news(self) -> AsyncIterator[DatasetNews]:
        return self._dataset_news.subscribe()

    async def serve(self, cluster: str, socket: Socket) -> None:
        """Attend to one agent until it leaves, or a newer connection from its cluster replaces it."""
        earlier = self._connections.get(cluster)
        connection = self._connections[cluster] = _Connection(
            next(self._numbers), Caller(socket, f"the agent of {cluster}")
        )
        try:
            if earlier:
                await earlier.caller.close()
            await connection.caller.listen(
                lambda raw: self._take(cluster, connection, self._decoder.decode(raw))
            )
        finally:
            if self._connections.get(cluster) is connection:
                del self._connections[cluster]
                self._log.warning("the agent of %s has left", cluster)
                self._feed.publish(None)

    async def close(self) -> None:
        for connection in list(self._connections.values()):
            await connection.caller.close()

    def _take(self, cluster: str, connection: _Connection, notice: Notice) -> None:
        if self._connections.get(cluster) is not connection:
            return
        match notice:
            case EngineReport(engine=engine, spec=spec):
                if not connection.complete:
                    connection.reported.add(engine)
                heard = self._by_engine[engine] = Heard(notice, cluster, self._clock.now())
                self._by_subdomain.setdefault(spec.subdomain, {})[engine] = heard
                self._feed.publish(spec.subdomain)
            case EngineGone(engine=engine):
                self._forget(engine)
            case DatasetReport():
                self._looks[notice.subdomain, notice.dataset] = notice
            case DatasetNews():
                self._dataset_news.publish(notice)
            case AllReported():
                known = {engine for engine, heard in self._by_engine.items() if heard.cluster == cluster}
                for engine in known - connection.reported:
                    self._forget(engine)
                connection.complete = True
                self._log.info("the agent of %s is connected", cluster)
                self._feed.publish(None)

    def _forget(self, engine: str) -> None:
        if heard := self._by_engine.pop(engine, None):
            subdomain = heard.report.spec.subdomain
            del self._by_subdomain[subdomain][engine]
            if not self._by_subdomain[subdomain]:
                del self._by_subdomain[subdomain]
            self._feed.publish(subdomain)

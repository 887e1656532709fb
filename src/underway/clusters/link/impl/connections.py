"""This module is the masters' end of the link. It alone holds the agents' connections."""

import itertools
import logging
from collections.abc import AsyncIterator, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from underway.api import ClusterState, Record, names
from underway.clusters.link.datasets import DatasetNews
from underway.clusters.link.interface import Fate, Heard, Links
from underway.clusters.link.messages import (
    AgentReport,
    AllReported,
    Call,
    EngineGone,
    EngineReport,
    Notice,
    Repeats,
)
from underway.core import Clock, Feed, Refused, Unavailable
from underway.core.web import Caller, Socket

T = TypeVar("T")

_CALL_S = 5.0
_GRACE_S = 5.0
_GAP_S = 2.5
"""After so long a silence, any report is news."""
_MOST_ENGINES = 10_000
_FATES: Mapping[ClusterState | None, Fate] = {"Leaving": "leaving", "Forgotten": "forgotten"}


@dataclass
class _Connection:
    number: int
    caller: Caller[Call]
    about: AgentReport = field(default_factory=AgentReport)
    reported: set[str] = field(default_factory=set)
    complete: bool = False


class AgentConnections:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._expects_until = clock.now() + _GRACE_S
        self._log = logging.getLogger("link")
        self._numbers = itertools.count(1)
        self._decoder: msgspec.msgpack.Decoder[Notice] = msgspec.msgpack.Decoder(Notice)
        self._connections: dict[str, _Connection] = {}
        self._states: dict[str, ClusterState] = {}
        self._heard: dict[str, dict[str, Heard]] = {}
        self._feed: Feed[str | None] = Feed(lambda: [None])
        self._repeats: Feed[str] = Feed()
        self._cluster_news = Feed(self.connections)
        self._dataset_news: Feed[DatasetNews] = Feed()

    def connections(self) -> Mapping[str, int]:
        return {cluster: each.number for cluster, each in self._connections.items() if each.complete}

    def about(self, cluster: str) -> AgentReport | None:
        found = self._connections.get(cluster)
        return found.about if found and found.complete else None

    def members(self) -> Sequence[str]:
        return list(self._states)

    def fate(self, cluster: str) -> Fate:
        if (about := self.about(cluster)) and about.terminating:
            return "terminating"
        return _FATES.get(self._states.get(cluster), "staying")

    def engines(self, record: Record) -> Mapping[str, Heard]:
        found = ((home.engine, self._heard.get(home.cluster, {}).get(home.engine)) for home in record.homes)
        return {engine: heard for engine, heard in found if heard}

    def reports(self, subdomain: str) -> Sequence[Heard]:
        engines = [names.engine_name(subdomain, ordinal + 1) for ordinal in range(names.MAX_ORDINAL)]
        return [heard[engine] for heard in self._heard.values() for engine in engines if engine in heard]

    def unheard(self) -> Set[str]:
        if self._clock.now() >= self._expects_until:
            return set()
        return {names.HUB, *self._states} - self.connections().keys()

    def changes(self) -> AsyncIterator[str | None]:
        return self._feed.subscribe()

    def repeats(self) -> AsyncIterator[str]:
        return self._repeats.subscribe()

    def cluster_news(self) -> AsyncIterator[str]:
        return self._cluster_news.subscribe()

    def dataset_news(self) -> AsyncIterator[DatasetNews]:
        return self._dataset_news.subscribe()

    async def call(self, cluster: str, call: Call) -> None:
        await self._caller(cluster).call(call, _CALL_S)

    async def ask(self, cluster: str, call: Call, answer: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(await self._caller(cluster).ask(call, _CALL_S), type=answer)
        except msgspec.DecodeError as error:
            raise Refused(f"cannot read the answer of the agent of {cluster}: {error}") from error

    def _caller(self, cluster: str) -> Caller[Call]:
        if cluster not in self._connections:
            raise Unavailable(f"the agent of {cluster} is not connected")
        return self._connections[cluster].caller

    def note_state(self, cluster: str, state: ClusterState | None) -> None:
        if state == self._states.get(cluster):
            return
        if state in (None, "Forgotten"):
            self._heard.pop(cluster, None)
        if state:
            self._states[cluster] = state
        else:
            del self._states[cluster]
        self._feed.publish(None)

    async def disconnect(self, cluster: str) -> None:
        if connection := self._connections.pop(cluster, None):
            self._announce(cluster)
            await connection.caller.close()

    async def serve(self, cluster: str, socket: Socket) -> None:
        """Attend to one agent until it leaves, or a newer connection from its cluster replaces it."""
        earlier = self._connections.get(cluster)
        caller: Caller[Call] = Caller(socket, f"the agent of {cluster}")
        connection = self._connections[cluster] = _Connection(next(self._numbers), caller)
        try:
            if earlier:
                await earlier.caller.close()
            await caller.listen(lambda raw: self._take(cluster, connection, raw))
        finally:
            if self._connections.get(cluster) is connection:
                del self._connections[cluster]
                self._log.warning("the agent of %s has left", cluster, extra={"cluster": cluster})
                self._announce(cluster)

    async def aclose(self) -> None:
        for connection in list(self._connections.values()):
            await connection.caller.close()

    def _announce(self, cluster: str) -> None:
        self._feed.publish(None)
        self._cluster_news.publish(cluster)

    def _take(self, cluster: str, connection: _Connection, raw: msgspec.Raw) -> None:
        if self._connections.get(cluster) is not connection:
            return
        try:
            notice = self._decoder.decode(raw)
        except msgspec.ValidationError as error:
            self._log.warning(
                "ignoring what the agent of %s has said: %s", cluster, error, extra={"cluster": cluster}
            )
            return
        heard = self._heard.setdefault(cluster, {})
        match notice:
            case EngineReport():
                self._hear(cluster, connection, notice)
            case Repeats(reports=reports):
                for report in reports:
                    self._hear(cluster, connection, report)
            case EngineGone(engine=engine):
                self._forget(heard, engine)
            case DatasetNews():
                self._dataset_news.publish(notice)
            case AgentReport() if notice != connection.about:
                connection.about = notice
                if connection.complete:
                    self._announce(cluster)
            case AllReported():
                for engine in heard.keys() - connection.reported:
                    self._forget(heard, engine)
                connection.complete = True
                self._log.info("the agent of %s is connected", cluster, extra={"cluster": cluster})
                # The news of the cluster reaches every sub-domain, but these must not wait their turn.
                for each in heard.values():
                    if (probe := each.report.probe) and not (probe.state and probe.state.steady):
                        self._feed.publish(each.report.spec.subdomain)
                self._announce(cluster)

    def _hear(self, cluster: str, connection: _Connection, report: EngineReport) -> None:
        heard, engine, now = self._heard[cluster], report.engine, self._clock.now()
        if (last := heard.get(engine)) is None and len(heard) >= _MOST_ENGINES:
            return
        heard[engine] = Heard(report, cluster, now)
        if not connection.complete:
            # No decision uses this report yet, and the last one wakes every sub-domain.
            connection.reported.add(engine)
            return
        repeated = last and now - last.at < _GAP_S and _gist(last.report) == _gist(report)
        (self._repeats if repeated else self._feed).publish(report.spec.subdomain)

    def _forget(self, heard: dict[str, Heard], engine: str) -> None:
        if last := heard.pop(engine, None):
            self._feed.publish(last.report.spec.subdomain)


def open_links(clock: Clock) -> AbstractAsyncContextManager[Links]:
    """Hold the agents' connections for one term of leadership."""
    return aclosing(AgentConnections(clock))


def _gist(report: EngineReport) -> object:
    if (probe := report.probe) is None:
        return report
    state = probe.state and probe.state.without_positions()
    silence = probe.problem, probe.busy_s is None, probe.halted, probe.exits
    return replace(report, probe=None, data_size=None), probe.revision, silence, state

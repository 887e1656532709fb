"""This module tells each cluster what it needs to know of one sub-domain, and no more.

The sub-domain's engines and its route are sent elsewhere. A slow cluster is told in the background, so that
it holds up no work in another.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from underway.api import Wait, names
from underway.clusters.link import Agents, SetBindable, SetCredentials, SetPassages, SetReaders
from underway.core import Clock, Refused, Unavailable
from underway.masters.topology.readers import Readers, choose_readers, readers_call
from underway.masters.topology.situation import Rollout

_Fact = SetCredentials | SetPassages | SetReaders | SetBindable
_PATIENCE_S = 0.3
_AGAIN_S = 0.5
_SETTLE_S = 3.0
_HOLD_S = 3.0


@dataclass
class _Listener:
    """A listener tracks what one connection of an agent has been told.

    An agent keeps some facts only in memory, so each new connection is told again.
    """

    connection: int
    told: dict[type, _Fact] = field(default_factory=dict)
    telling: asyncio.Task[None] | None = None
    failure: Wait | None = None
    again_at: float = 0.0
    read_route: SetReaders | None = None
    """This is the last read route that the agent has accepted."""
    readers: Readers = ()
    """These are the readers of `read_route`, and any that the agent may have accepted since."""


class ConfigSync:
    def __init__(
        self,
        name: str,
        agents: Agents,
        credentials: Callable[[], Mapping[str, str] | None],
        clock: Clock,
        on_done: Callable[[], None],
    ) -> None:
        self._name = name
        self._agents = agents
        self._credentials = credentials
        self._clock = clock
        self._on_done = on_done
        self._listeners: dict[str, _Listener] = {}
        self._settled_at = 0.0
        self._readers: Readers | None = None
        self._held: dict[str, float] = {}

    async def give(self, rollout: Rollout, ending: bool = False) -> Wait | None:
        """Tell each connected cluster what it lacks, and return None once they all know everything.

        With `ending`, the clusters are told only that nobody may bind.
        """
        connections = self._agents.connections()
        self.stop(
            but={name for name, each in self._listeners.items() if each.connection == connections.get(name)}
        )
        for cluster in connections.keys() - self._listeners.keys():
            self._listeners[cluster] = _Listener(connections[cluster])
            self._settled_at = self._clock.now() + _SETTLE_S
        readers = None if ending else self._choose_readers(rollout)
        due, begun = {}, []
        for cluster in connections:
            listener = self._listeners[cluster]
            facts = [
                each
                for each in self._facts(cluster, rollout, readers, ending)
                if listener.told.get(type(each)) != each
            ]
            if facts:
                due[cluster] = listener, facts
                if (
                    listener.telling is None or listener.telling.done()
                ) and self._clock.now() >= listener.again_at:
                    listener.telling = asyncio.create_task(
                        self._tell(cluster, listener, facts, readers or ())
                    )
                    begun += [] if listener.failure else [listener.telling]
        if begun:
            await asyncio.wait(begun, timeout=_PATIENCE_S)
        for cluster, (listener, facts) in due.items():
            if any(
                listener.told.get(type(each)) != each and _awaited(each, listener, rollout) for each in facts
            ):
                return self.wait_for(cluster)
        return None

    def wait_for(self, cluster: str) -> Wait:
        failure = listener.failure if (listener := self._listeners.get(cluster)) else None
        return failure or Wait("Briefing", f"telling the agent of {cluster}", "underway status", 600)

    def has_shared(self, clusters: Iterable[str]) -> bool:
        """Return whether an engine that started now in these clusters would get the present credentials."""
        call = SetCredentials(self._name, dict(self._credentials() or {}))
        listeners = (self._listeners.get(each) for each in clusters if each != names.HUB)
        return all(each and each.told.get(SetCredentials) == call for each in listeners)

    def hold(self, engine: str) -> Wait | None:
        """Return why the engine should not be stopped just yet.

        A slow cluster gets a few seconds to move its reads off the engine.
        """
        if self._readers is None or engine in self._readers:
            return None
        for cluster, listener in self._listeners.items():
            if listener.read_route is None or engine in listener.readers:
                now = self._clock.now()
                if now - self._held.setdefault(engine, now) < _HOLD_S:
                    return Wait("Briefing", f"moving the reads of {cluster} off {engine}", "underway status")
        return None

    def stop(self, but: frozenset[str] | set[str] = frozenset()) -> None:
        for cluster in self._listeners.keys() - but:
            if task := self._listeners.pop(cluster).telling:
                task.cancel()

    def _choose_readers(self, rollout: Rollout) -> Readers | None:
        if chosen := choose_readers(rollout, self._readers, self._clock.now() >= self._settled_at):
            self._readers = chosen
            self._held = {engine: since for engine, since in self._held.items() if engine not in chosen}
        return chosen

    def _facts(
        self, cluster: str, rollout: Rollout, readers: Readers | None, ending: bool
    ) -> Iterator[_Fact]:
        record, spec, port = rollout.record, rollout.spec, rollout.snapshot.service_port
        about, hosts = self._agents.about(cluster), cluster in record.clusters
        bindable_from = spec.bindable_from if about and about.binds and not ending else ()
        if (
            cluster != names.HUB
            and (hosts or bindable_from)
            and not (ending or (about and about.terminating))
            and (entries := self._credentials())
        ):
            shared = {key: entries[key] for key in entries if hosts or key in names.APPLICATIONS_ENTRIES}
            yield SetCredentials(self._name, shared)
        if not ending and (self._agents.members() or SetPassages in self._listeners[cluster].told):
            homes = {home.engine: home.cluster for home in record.homes if home.engine in record.members}
            local = {each: rollout.snapshot.addresses.get(each) for each in homes if homes[each] == cluster}
            yield SetPassages(
                self._name, port, local, {each: homes[each] for each in homes if each not in local}
            )
        if readers and (leads := readers_call(rollout, readers, cluster)):
            yield leads
        yield SetBindable(self._name, spec.driver, port, bindable_from, spec.client_tls)

    async def _tell(self, cluster: str, listener: _Listener, facts: list[_Fact], readers: Readers) -> None:
        failure = None
        listener.readers = tuple({*listener.readers, *readers})
        for fact in facts:
            listener.told.pop(type(fact), None)
            try:
                await self._agents.call(cluster, fact)
                listener.told[type(fact)] = fact
                if isinstance(fact, SetReaders):
                    listener.read_route, listener.readers = fact, readers
            except (Unavailable, Refused) as error:
                failure = failure or _wait(cluster, fact, error)
        listener.failure, listener.again_at = failure, self._clock.now() + _AGAIN_S if failure else 0.0
        self._on_done()


def _awaited(fact: _Fact, listener: _Listener, rollout: Rollout) -> bool:
    """Return whether the status should show a wait for this fact.

    The readers also change when all is ready, and in an outage. The status has better things to say then.
    """
    if not isinstance(fact, SetReaders):
        return True
    known = listener.read_route
    return rollout.serving and (listener.failure is not None or known is None or known.tls != fact.tls)


def _wait(cluster: str, fact: _Fact, error: Exception) -> Wait:
    if isinstance(fact, SetBindable):
        return Wait("Unbinding", str(error), "kubectl get bindings.underway.dev --all-namespaces")
    return Wait(
        "StepFailed", f"in {cluster}: {error}", f"kubectl logs deployment/{names.AGENT}", patience_s=15
    )

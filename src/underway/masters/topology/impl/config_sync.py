"""This module tells each cluster what it needs to know of one sub-domain, and no more.

The sub-domain's engines and its route are sent elsewhere. A slow cluster is told in the background, so that
it holds up no work in another.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from underway.api import Wait, names
from underway.clusters.link import Agents, offered_tls
from underway.clusters.link.messages import (
    BINDING_BEHIND,
    SetBindable,
    SetCredentials,
    SetPassages,
    SetPool,
    SetReaders,
    SetRouterKey,
    SetServices,
)
from underway.core import Clock, Refused, Unavailable
from underway.masters.topology.logins import BEHIND, key_for_routers
from underway.masters.topology.pools import pool_size
from underway.masters.topology.readers import Readers, choose_readers, readers_call
from underway.masters.topology.situation import Rollout

_Fact = SetCredentials | SetPassages | SetReaders | SetRouterKey | SetServices | SetPool | SetBindable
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

    def lacks(self, fact: _Fact) -> bool:
        return self.told.get(type(fact)) != fact


class ConfigSync:
    def __init__(
        self,
        name: str,
        agents: Agents,
        credentials: Callable[[], SetCredentials | None],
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
        self._bound: dict[str, str] = {}
        """Each cluster's Bindings have had this revision of the accounts."""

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
            wanted = self._facts(cluster, rollout, readers, ending)
            facts = [each for each in wanted if listener.lacks(each)]
            if facts:
                due[cluster] = listener, facts
                idle = listener.telling is None or listener.telling.done()
                if idle and self._clock.now() >= listener.again_at:
                    telling = self._tell(cluster, listener, facts, readers or ())
                    listener.telling = asyncio.create_task(telling)
                    begun += [] if listener.failure else [listener.telling]
        if begun:
            await asyncio.wait(begun, timeout=_PATIENCE_S)
        for cluster, (listener, facts) in due.items():
            if any(listener.lacks(each) and _awaited(each, listener, rollout) for each in facts):
                return self.wait_for(cluster)
        return None

    def wait_for(self, cluster: str) -> Wait:
        failure = listener.failure if (listener := self._listeners.get(cluster)) else None
        return failure or Wait("Briefing", f"telling the agent of {cluster}", "underway status", 600)

    def has_shared(self, clusters: Iterable[str]) -> bool:
        """Return whether an engine that started now in these clusters would get the present credentials."""
        call = self._credentials() or SetCredentials(self._name, {})
        listeners = (self._listeners.get(each) for each in clusters if each != names.HUB)
        return all(each and not each.lacks(call) for each in listeners)

    def unaware(self, rollout: Rollout) -> str | None:
        """Return a silent cluster whose Bindings may have only a password that is running out."""
        revision = self._overlapping() if rollout.spec.bindable_from else ""
        return min(
            (each for each in rollout.away if revision and self._bound.get(each) != revision), default=None
        )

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
        leaving = ending or (about and about.terminating)
        needs_credentials = cluster != names.HUB and (hosts or bindable_from) and not leaving
        credentials = self._credentials()
        if needs_credentials and credentials:
            yield credentials if hosts else _for_bindings(credentials)
        key = key_for_routers(rollout, credentials.accounts if credentials else None)
        if key and about and about.takes_router_keys and not leaving:
            yield SetRouterKey(self._name, key)
        if not ending and (self._agents.members() or SetPassages in self._listeners[cluster].told):
            homes = {home.engine: home.cluster for home in record.homes if home.engine in record.members}
            local = {each: rollout.snapshot.addresses.get(each) for each in homes if homes[each] == cluster}
            remote = {each: homes[each] for each in homes if each not in local}
            yield SetPassages(self._name, port, local, remote, tls=bool(offered_tls(rollout.driver, spec)))
        if readers and (leads := readers_call(rollout, readers, cluster)):
            yield leads
        # The Services come with the first routes. An older agent is told only if that matters.
        matters = hosts and (spec.service or spec.read_service)
        if readers and not leaving and (matters or (about and about.sets_services)):
            yield SetServices(self._name, spec.service, spec.read_service)
        pools = about and about.pools and rollout.driver.capabilities.pooled_connections
        # A pool is no use before the active takes its key.
        if readers and not leaving and pools and (key or not spec.pooled):
            yield SetPool(self._name, pool_size(rollout), spec.pool.service if spec.pool else None)
        yield SetBindable(
            self._name,
            spec.driver,
            port,
            bindable_from,
            spec.client_tls,
            self._overlapping() if bindable_from else "",
            spec.pooled,
        )

    def _overlapping(self) -> str:
        """Return the revision of the accounts, while an old password is running out."""
        accounts = credentials.accounts if (credentials := self._credentials()) else None
        return (
            accounts.revision if accounts and any(each.previous for each in accounts.users.values()) else ""
        )

    async def _tell(self, cluster: str, listener: _Listener, facts: list[_Fact], readers: Readers) -> None:
        failure = None
        listener.readers = tuple({*listener.readers, *readers})
        for fact in facts:
            listener.told.pop(type(fact), None)
            try:
                await self._agents.call(cluster, fact)
                listener.told[type(fact)] = fact
                if isinstance(fact, SetBindable):
                    self._bound[cluster] = fact.accounts
                if isinstance(fact, SetReaders):
                    listener.read_route, listener.readers = fact, readers
            except (Unavailable, Refused) as error:
                failure = failure or _wait(cluster, fact, error)
        listener.failure, listener.again_at = failure, self._clock.now() + _AGAIN_S if failure else 0.0
        self._on_done()


def _for_bindings(whole: SetCredentials) -> SetCredentials:
    """Leave out all that only engines need."""
    entries = {key: value for key, value in whole.entries.items() if key in names.APPLICATIONS_ENTRIES}
    accounts = whole.accounts and replace(whole.accounts, own={}, router=None)
    return SetCredentials(whole.subdomain, entries, accounts)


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
        reason = BEHIND if str(error).endswith(BINDING_BEHIND) else "Unbinding"
        return Wait(reason, str(error), "kubectl get bindings.underway.dev --all-namespaces")
    return Wait(
        "StepFailed", f"in {cluster}: {error}", f"kubectl logs deployment/{names.AGENT}", patience_s=15
    )

"""Tells each cluster what it needs of one sub-domain, beside its engines and its route. And no more."""

import asyncio
from collections.abc import Iterator

from underway.api import names
from underway.availability import Wait
from underway.core import Clock, Refused, Unavailable
from underway.link import Agents, SetBindable, SetCredentials, SetPassages
from underway.topology.impl.credentials import KeptSecrets
from underway.topology.situation import Rollout

_Fact = SetCredentials | SetPassages | SetBindable
_AGAIN_S = 0.5
_APPLICATIONS_ENTRIES = ("type", "username", "password")


class Briefing:
    def __init__(self, agents: Agents, secrets: KeptSecrets, clock: Clock) -> None:
        self._agents = agents
        self._secrets = secrets
        self._clock = clock
        self._credentials: dict[str, str] = {}
        self._told: dict[tuple[str, type], tuple[int, _Fact]] = {}
        self._failed: dict[tuple[str, type], tuple[float, Wait]] = {}

    async def give(self, rollout: Rollout, bindable_from: tuple[str, ...]) -> Wait | None:
        """An agent keeps some of it only in memory, so each new connection is told again."""
        connections = self._agents.connections()
        if not self._credentials and connections.keys() - {names.HUB}:
            self._credentials = await self._secrets.entries(rollout.snapshot.subdomain)
        due = {
            cluster: facts
            for cluster, connection in connections.items()
            if (
                facts := [
                    fact
                    for fact in self._facts(cluster, rollout, bindable_from)
                    if self._told.get((cluster, type(fact))) != (connection, fact)
                ]
            )
        }
        waits = await asyncio.gather(
            *(self._tell(each, connections[each], facts) for each, facts in due.items())
        )
        return next(filter(None, waits), None)

    def _facts(self, cluster: str, rollout: Rollout, bindable_from: tuple[str, ...]) -> Iterator[_Fact]:
        record, name, port = rollout.record, rollout.snapshot.subdomain, rollout.snapshot.service_port
        hosts = cluster in record.clusters
        if cluster != names.HUB and (hosts or bindable_from) and rollout.fates.get(cluster) != "terminating":
            entries = {
                key: value
                for key, value in self._credentials.items()
                if hosts or key in _APPLICATIONS_ENTRIES
            }
            yield SetCredentials(name, entries)
        if self._agents.members() or (cluster, SetPassages) in self._told:
            homes = {home.engine: home.cluster for home in record.homes if home.engine in record.members}
            local = {each: rollout.snapshot.addresses.get(each) for each in homes if homes[each] == cluster}
            yield SetPassages(name, port, local, {each: homes[each] for each in homes if each not in local})
        yield SetBindable(name, rollout.spec.driver, port, bindable_from, rollout.spec.client_tls)

    async def _tell(self, cluster: str, connection: int, facts: list[_Fact]) -> Wait | None:
        for fact in facts:
            key = cluster, type(fact)
            self._told.pop(key, None)
            if key not in self._failed or self._clock.now() >= self._failed[key][0]:
                try:
                    await self._agents.call(cluster, fact)
                except (Unavailable, Refused) as error:
                    self._failed[key] = self._clock.now() + _AGAIN_S, _wait(cluster, fact, error)
                else:
                    self._failed.pop(key, None)
                    self._told[key] = connection, fact
        keys = ((cluster, type(fact)) for fact in facts)
        return next((self._failed[key][1] for key in keys if key in self._failed), None)


def _wait(cluster: str, fact: _Fact, error: Exception) -> Wait:
    if isinstance(fact, SetBindable):
        return Wait("Unbinding", str(error), "kubectl get bindings.underway.dev --all-namespaces")
    return Wait(
        "StepFailed", f"in {cluster}: {error}", f"kubectl logs deployment/{names.AGENT}", patience_s=15
    )

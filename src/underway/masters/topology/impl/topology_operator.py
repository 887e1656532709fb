"""The topology-operator creates, updates and deletes Subdomains to match the Topology."""

import asyncio
from collections.abc import AsyncIterator

from msgspec.structs import replace

from underway.api import (
    TOPOLOGY,
    Subdomain,
    SubdomainSpec,
    Topology,
    Wait,
    conditions,
    names,
)
from underway.core import Clock, Pace, Refused, Unavailable, WorkQueue
from underway.core.kube import UNTRACKED, Events, Store, holding, spec_change, status_change, unhurried
from underway.masters.topology.findings import topology_findings
from underway.masters.topology.gates import other_version
from underway.masters.topology.specs import subdomain_specs

ROLE = "topology-operator"

# A Subdomain also changes in the middle of a switchover, when the processor has better things to do.
# And each look, like each write of the Topology, costs by the number of sub-domains.
_CALM = Pace(shortest_s=0.1, longest_s=10.0, items_per_s=100)
_UPDATES_PER_LOOK = 25
"""One pass updates at most this many Subdomains.

Each write brings on another pass, so the rest follow, and a rollback can overtake them.
"""


class TopologyOperator:
    def __init__(
        self,
        name: str,
        topologies: Store[Topology],
        subdomains: Store[Subdomain],
        events: Events,
        clock: Clock,
        version: str,
    ) -> None:
        self._name = name
        self._topologies = topologies
        self._subdomains = subdomains
        self._events = events
        self._clock = clock
        self._version = version

    async def run(self) -> None:
        queue = WorkQueue(ROLE, self._reconcile, workers=1)
        with unhurried():
            await queue.run(self._own(self._topologies.changes()), self._own(self._subdomains.changes()))

    async def _own(self, changes: AsyncIterator[str]) -> AsyncIterator[str]:
        async for _ in changes:
            yield self._name

    async def _reconcile(self, name: str) -> None:
        await asyncio.sleep(_CALM.interval_s(self._subdomains.count()))
        if (topology := self._topologies.get(name)) is None:
            return
        held = names.FINALIZER in topology.metadata.finalizers
        if topology.deleting and not self._subdomains.all():
            if held:
                self._events.normal(ROLE, TOPOLOGY, topology, "Removed", "every sub-domain has gone")
                await self._topologies.patch(name, holding(topology, False))
            return
        if not held and not topology.deleting:
            topology = await self._topologies.patch(name, holding(topology, True))
        refused = None if topology.deleting else other_version(topology.spec.operator_version, self._version)
        wanted = {} if topology.deleting else subdomain_specs(topology.spec)
        failures = {} if refused else await self._match(topology, wanted)
        await self._publish(topology, wanted, failures, refused)
        if failures:
            raise Unavailable("; ".join(f"{name}: {error}" for name, error in failures.items()))

    async def _match(self, topology: Topology, wanted: dict[str, SubdomainSpec]) -> dict[str, Exception]:
        failures: dict[str, Exception] = {}
        updates_left = _UPDATES_PER_LOOK
        for name in sorted(wanted.keys() | {subdomain.name for subdomain in self._subdomains.all()}):
            present, spec = self._subdomains.get(name), wanted.get(name)
            is_update = _can_wait(present, spec)
            if is_update and not updates_left:
                continue
            try:
                await self._match_one(topology, name, spec)
                updates_left -= is_update
            except (Unavailable, Refused) as error:
                failures[name] = error
        return failures

    async def _match_one(self, topology: Topology, name: str, spec: SubdomainSpec | None) -> None:
        present = self._subdomains.get(name)
        if present is None and spec:
            # The Subdomain has no owner reference: only this operator may delete it, and only in order.
            labels = names.MANAGED_BY | {names.SUBDOMAIN_LABEL: name}
            metadata = {"name": name, "labels": labels, "finalizers": [names.FINALIZER]}
            await self._subdomains.create({"metadata": metadata, "spec": spec})
            await self._subdomains.patch(name, UNTRACKED)
            self._events.normal(ROLE, TOPOLOGY, topology, "SubdomainCreated", f"created {name}")
        elif present is None or present.deleting:
            return
        elif spec is None:
            await self._subdomains.delete(present)
            self._events.normal(ROLE, TOPOLOGY, topology, "SubdomainDeleted", f"deleting {name}")
        elif present.spec != spec:
            await self._subdomains.patch(name, spec_change(present, spec))
            self._events.normal(ROLE, TOPOLOGY, topology, "SubdomainUpdated", f"updated {name}")

    async def _publish(
        self,
        topology: Topology,
        wanted: dict[str, SubdomainSpec],
        failures: dict[str, Exception],
        refused: Wait | None,
    ) -> None:
        present = {subdomain.name: subdomain for subdomain in self._subdomains.all()}
        unmet = {
            name: wait
            for name in wanted.keys() | present.keys()
            if (wait := _unmet(present.get(name), wanted.get(name), failures.get(name)))
        }
        before, generation = topology.status, topology.metadata.generation
        findings = topology_findings([present[name] for name in wanted if name in present], unmet, refused)
        after = replace(
            before,
            observed_generation=generation,
            conditions=conditions(findings, before, generation, self._clock.date()),
            ready=f"{len(wanted.keys() - unmet.keys())}/{len(wanted)}",
        )
        if change := status_change(before, after):
            await self._topologies.patch_status(topology.name, change)


def _can_wait(present: Subdomain | None, spec: SubdomainSpec | None) -> bool:
    """Return whether this is an update that can wait for a later pass.

    A new version of Underway cannot wait: a sub-domain is not even repaired until its spec names that
    version.
    """
    if present is None or spec is None or present.deleting:
        return False
    return present.spec != spec and present.spec.operator_version == spec.operator_version


def _unmet(subdomain: Subdomain | None, spec: SubdomainSpec | None, failure: Exception | None) -> Wait | None:
    if isinstance(failure, Refused):
        return Wait("Refused", str(failure), "", patience_s=0)
    if subdomain is None or subdomain.status.observed_generation != subdomain.metadata.generation:
        return Wait("Applying", "its spec has not been looked at yet", "")
    if spec and subdomain.spec != spec and not subdomain.deleting:
        return Wait("Applying", "its spec has not been passed on yet", "")
    generation, waiting = subdomain.metadata.generation, subdomain.status.waiting
    if waiting:
        return Wait(
            waiting.reason, waiting.message, "", 0 if subdomain.status.holds("Stalled", generation) else 1
        )
    if subdomain.spec != spec or subdomain.deleting or not subdomain.status.holds("Ready", generation):
        return Wait("Applying", "its spec has not been looked at yet", "")
    return None

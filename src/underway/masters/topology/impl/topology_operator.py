"""The topology-operator creates, updates and deletes Subdomains to match the Topology."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass

from msgspec.structs import replace

from underway import __version__
from underway.api import TOPOLOGY, Subdomain, SubdomainSpec, Topology, Wait, names
from underway.core import Clock, Pace, Refused, Unavailable, WorkQueue
from underway.core.kube import UNTRACKED, Events, Store, conditions_change, holding, spec_change, unhurried
from underway.masters.topology.findings import topology_findings
from underway.masters.topology.specs import is_stopped_by, other_version, subdomain_specs

ROLE = "topology-operator"

# A Subdomain also changes in the middle of a switchover, when the processor has better things to do.
# And each look, like each write of the Topology, costs by the number of sub-domains.
_CALM = Pace(shortest_s=0.1, longest_s=10.0, items_per_s=100)
_UPDATES_PER_LOOK = 25
"""One pass updates at most this many Subdomains.

Each write brings on another pass, so the rest follow, and a rollback can overtake them.
"""


@dataclass(frozen=True)
class TopologyOperator:
    name: str
    topologies: Store[Topology]
    subdomains: Store[Subdomain]
    events: Events
    clock: Clock

    async def run(self) -> None:
        queue = WorkQueue(ROLE, self._reconcile, workers=1)
        with unhurried():
            await queue.run(self._own(self.topologies.changes()), self._own(self.subdomains.changes()))

    async def _own(self, changes: AsyncIterator[str]) -> AsyncIterator[str]:
        async for _ in changes:
            yield self.name

    async def _reconcile(self, name: str) -> None:
        await asyncio.sleep(_CALM.interval_s(self.subdomains.count()))
        if (topology := self.topologies.get(name)) is None:
            return
        held = names.FINALIZER in topology.metadata.finalizers
        await self._tell_the_others(topology)
        if topology.deleting and not self._awaited(topology):
            if held:
                self.events.normal(ROLE, TOPOLOGY, topology, "Removed", "every sub-domain has gone")
                await self.topologies.patch(name, holding(topology, False))
            return
        if not held and not topology.deleting:
            topology = await self.topologies.patch(name, holding(topology, True))
        refused = None if topology.deleting else other_version(topology.spec.operator_version, __version__)
        wanted = {} if topology.deleting else self._protected(topology) | subdomain_specs(topology.spec)
        failures = {} if refused else await self._match(topology, wanted)
        await self._publish(topology, wanted, failures, refused)
        if failures:
            raise Unavailable("; ".join(f"{name}: {error}" for name, error in failures.items()))

    def _owned(self) -> dict[str, Subdomain]:
        return {each.name: each for each in self.subdomains.all() if each.owned}

    def _awaited(self, topology: Topology) -> dict[str, Subdomain]:
        """Return our own, and in an uninstall those of teams that have yet to stop."""
        return {
            each.name: each
            for each in self.subdomains.all()
            if each.owned or (topology.deleting and names.FINALIZER in each.metadata.finalizers)
        }

    async def _tell_the_others(self, topology: Topology) -> None:
        """Stop teams' sub-domains for an uninstall, which leaves nobody to fail them over."""
        for each in self.subdomains.all():
            if each.uninstalled != (stop := topology.deleting and not each.owned):
                notes = {names.UNINSTALLED_ANNOTATION: "true" if stop else None}
                await self.subdomains.patch(each.name, {"metadata": {"annotations": notes}})

    def _protected(self, topology: Topology) -> dict[str, SubdomainSpec]:
        """Return the specs with which protected sub-domains go on, if the Topology no longer has them."""
        follows = {"operator_version": topology.spec.operator_version, "layout": topology.spec.layout}
        named = {entry.name for entry in topology.spec.subdomains}
        dropped = (each for name, each in self._owned().items() if name not in named and not each.deleting)
        return {
            each.name: replace(each.spec, **follows) for each in dropped if not is_stopped_by(each, named)
        }

    async def _match(self, topology: Topology, wanted: dict[str, SubdomainSpec]) -> dict[str, Exception]:
        failures: dict[str, Exception] = {}
        updates_left = _UPDATES_PER_LOOK
        for name in sorted(wanted.keys() | self._owned().keys()):
            present, spec = self.subdomains.get(name), wanted.get(name)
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
        present = self.subdomains.get(name)
        if present is None and spec:
            # The Subdomain has no owner reference: only this operator may delete it, and only in order.
            labels = names.subdomain_labels(name)
            metadata = {"name": name, "labels": labels, "finalizers": [names.FINALIZER]}
            await self.subdomains.create({"metadata": metadata, "spec": spec})
            await self.subdomains.patch(name, UNTRACKED)
            self.events.normal(ROLE, TOPOLOGY, topology, "SubdomainCreated", f"created {name}")
        elif present is None or present.deleting:
            return
        elif not present.owned:
            ours = " ".join(f"{key}={value}" for key, value in names.subdomain_labels(name).items())
            raise Refused(
                "a Subdomain of this name was applied by itself; take the entry out of the values, or give "
                f"it to the Topology with `kubectl label --overwrite subdomain {name} {ours}`"
            )
        elif spec is None:
            await self.subdomains.delete(present)
            self.events.normal(ROLE, TOPOLOGY, topology, "SubdomainDeleted", f"deleting {name}")
        elif present.spec != spec:
            await self.subdomains.patch(name, spec_change(present, spec))
            self.events.normal(ROLE, TOPOLOGY, topology, "SubdomainUpdated", f"updated {name}")

    async def _publish(
        self,
        topology: Topology,
        wanted: dict[str, SubdomainSpec],
        failures: dict[str, Exception],
        refused: Wait | None,
    ) -> None:
        present = self._awaited(topology)
        unmet = {
            name: wait
            for name in wanted.keys() | present.keys()
            if (wait := _unmet(present.get(name), wanted.get(name), failures.get(name)))
        }
        before, generation = topology.status, topology.metadata.generation
        findings = topology_findings([present[name] for name in wanted if name in present], unmet, refused)
        ready = f"{len(wanted.keys() - unmet.keys())}/{len(wanted)}"
        if change := conditions_change(before, generation, findings, self.clock.date(), ready=ready):
            await self.topologies.patch_status(topology.name, change)


def _can_wait(present: Subdomain | None, spec: SubdomainSpec | None) -> bool:
    """Return whether this is an update that can wait for a later pass.

    A new version of Underway cannot wait: a sub-domain is not even repaired until its spec names that
    version. Nor can `protect`, since the next change of the Topology may drop the sub-domain.
    """
    if present is None or spec is None or present.deleting:
        return False
    old = present.spec
    return old != spec and (old.operator_version, old.protect) == (spec.operator_version, spec.protect)


def _unmet(subdomain: Subdomain | None, spec: SubdomainSpec | None, failure: Exception | None) -> Wait | None:
    if isinstance(failure, Refused):
        return Wait("Refused", str(failure), "", patience_s=0)
    if subdomain is None or subdomain.status.observed_generation != subdomain.metadata.generation:
        return Wait("Applying", "its latest spec has not been processed yet", "")
    if spec and subdomain.spec != spec and not subdomain.deleting:
        return Wait("Applying", "its latest spec has not been applied to its Subdomain yet", "")
    generation, waiting = subdomain.metadata.generation, subdomain.status.waiting
    if waiting:
        return Wait(
            waiting.reason, waiting.message, "", 0 if subdomain.status.holds("Stalled", generation) else 1
        )
    if subdomain.spec != spec or subdomain.deleting or not subdomain.status.holds("Ready", generation):
        return Wait("Applying", "its latest spec has not been processed yet", "")
    return None

"""This module presents the clusters and the sub-domains to a release."""

from dataclasses import dataclass

from underway.api import Subdomain, Topology, names
from underway.clusters.link import Agents
from underway.core.kube import Store
from underway.releases.operator.tenants import Tenant


@dataclass(frozen=True)
class Inventory:
    agents: Agents
    topologies: Store[Topology]
    subdomains: Store[Subdomain]

    def clusters(self) -> set[str]:
        return {names.HUB, *(each for each in self.agents.members() if self.agents.fate(each) != "forgotten")}

    def departing(self) -> set[str]:
        return {each for each in self.clusters() if self.agents.fate(each) != "staying"}

    def tenants(self) -> list[Tenant]:
        return [
            Tenant(
                name=each.name,
                record=each.status.record,
                unready=_unready(each),
                has_writer=each.status.holds("Available", each.metadata.generation),
                engines=self.agents.engines(each.status.record) if each.status.record else {},
                takes_spare=each.spec.takes_spare,
                reserved=names.RELEASE_ANNOTATION in each.metadata.annotations,
            )
            for each in sorted(self.subdomains.all(), key=lambda each: each.name)
        ]

    def unapplied(self) -> str | None:
        return next(filter(None, map(_unready, self.topologies.all())), None)


def _unready(found: Subdomain | Topology) -> str | None:
    if found.status.holds("Ready", found.metadata.generation):
        return None
    ready = found.status.condition("Ready")
    return ready.message if ready and ready.status != "True" else "its latest spec has not been processed yet"

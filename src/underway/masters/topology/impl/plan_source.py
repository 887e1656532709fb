"""This module gathers the facts that a plan starts from.

The command itself rehearses the plan, so that no switchover waits for the rehearsal.
"""

from dataclasses import dataclass

from underway import __version__
from underway.api import Release, Subdomain, Topology
from underway.clusters.link import Agents
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Kube, Store
from underway.masters.topology.impl.offer_source import AgentsOfferSource
from underway.masters.topology.interface import Outlook
from underway.releases.operator import Cleared, check_release


@dataclass(frozen=True)
class PlanSource:
    """A plan source supplies the facts that a plan starts from. Neither call changes anything."""

    kube: Kube
    agents: Agents
    topologies: Store[Topology]
    subdomains: Store[Subdomain]
    clock: Clock

    async def outlook(self) -> Outlook:
        if awaited := self.agents.unheard():
            raise Unavailable(f"the masters have yet to hear from {min(awaited)}; try again in a few seconds")
        offer_source = AgentsOfferSource(self.agents)
        clusters, offers = dict(offer_source.clusters()), {}
        for cluster in [name for name, closed in clusters.items() if not closed]:
            try:
                offers[cluster] = await offer_source.offer(cluster)
            except (Unavailable, Refused) as error:
                clusters[cluster] = str(error)
        subdomains = tuple(self.subdomains.all())
        return Outlook(
            version=__version__,
            subdomains=subdomains,
            reports={
                each.name: tuple(heard.report for heard in self.agents.engines(each.status.record).values())
                for each in subdomains
                if each.status.record
            },
            fates={cluster: self.agents.fate(cluster) for cluster in clusters},
            connected=tuple(self.agents.connections()),
            offers=offers,
            closed={cluster: why for cluster, why in clusters.items() if why},
        )

    async def check(self, release: Release) -> Cleared:
        return await check_release(
            release, self.kube, self.agents, self.topologies, self.subdomains, self.clock
        )

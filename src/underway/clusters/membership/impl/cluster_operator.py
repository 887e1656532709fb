"""The cluster-operator reports on each member, renews identities, and tells each cluster of the others."""

import asyncio
from collections.abc import AsyncIterator, Callable

from underway.api import CLUSTER, Cluster, Finding, names
from underway.clusters.link import Links
from underway.clusters.link.messages import AgentReport, Peer, SetCertificate, SetPeers
from underway.clusters.membership.impl.authenticator import MemberAuthenticator
from underway.core import Clock, WorkQueue
from underway.core.kube import Events, Store, conditions_change
from underway.core.pki import Authority, Bearer

ROLE = "cluster-operator"

_GRACE_S = 5.0
"""A new leader has heard nobody yet. It must not take that for the start of a silence."""


class ClusterOperator:
    def __init__(
        self,
        clusters: Store[Cluster],
        links: Links,
        authenticator: MemberAuthenticator,
        authority: Callable[[], Authority],
        events: Events,
        clock: Clock,
    ) -> None:
        self._clusters = clusters
        self._links = links
        self._authenticator = authenticator
        self._authority = authority
        self._events = events
        self._clock = clock
        self._queue = WorkQueue(ROLE, self._reconcile, workers=names.MAX_CLUSTERS)
        self._told: dict[str, tuple[int, SetPeers]] = {}
        self._judges_at = clock.now() + _GRACE_S
        for cluster in clusters.all():
            links.note_state(cluster.name, cluster.spec.state)

    async def run(self) -> None:
        news = self._clusters.changes(), self._links.cluster_news(), self._after_grace()
        await self._queue.run(*map(self._with_the_others, news))

    async def _after_grace(self) -> AsyncIterator[str]:
        await asyncio.sleep(self._judges_at - self._clock.now())
        for cluster in self._clusters.all():
            yield cluster.name

    async def _with_the_others(self, news: AsyncIterator[str]) -> AsyncIterator[str]:
        async for name in news:
            for each in {name, *self._links.connections()}:
                yield each

    async def _reconcile(self, name: str) -> None:
        await self._authenticator.review(name)
        cluster, about = self._clusters.get(name), self._links.about(name)
        self._links.note_state(name, cluster.spec.state if cluster else None)
        try:
            if about and (cluster or name == names.HUB):
                await self._tell_peers(name)
                await self._renew(Bearer(name, cluster.spec.enrolment if cluster else names.HUB), about)
        finally:
            if cluster and (about or self._clock.now() >= self._judges_at):
                await self._publish(cluster, about)

    async def _tell_peers(self, name: str) -> None:
        hub = self._links.about(names.HUB)
        peers = {names.HUB: Peer(names.HUB, hub.gateway if hub else None)} | {
            each.name: Peer(each.spec.enrolment, each.status.gateway)
            for each in self._clusters.all()
            if each.spec.admitted
        }
        peers.pop(name, None)
        if (told := (self._links.connections()[name], SetPeers(peers))) != self._told.get(name):
            self._told.pop(name, None)
            await self._links.call(name, told[1])
            self._told[name] = told

    async def _renew(self, bearer: Bearer, about: AgentReport) -> None:
        if about.renewal:
            certificate = self._authority().certify(about.renewal, bearer, self._clock.date())
            await self._links.call(bearer.cluster, SetCertificate(certificate))

    async def _publish(self, cluster: Cluster, about: AgentReport | None) -> None:
        before, generation, finding = cluster.status, cluster.metadata.generation, _finding(cluster, about)
        change = conditions_change(
            before,
            generation,
            [finding],
            self._clock.date(),
            version=about.version if about else before.version,
            gateway=about.gateway if about else before.gateway,
        )
        if change:
            await self._clusters.patch_status(cluster.name, change)
            if (old := before.condition("Ready")) is None or old.reason != finding.reason:
                tell = self._events.normal if finding.holds else self._events.warning
                tell(ROLE, CLUSTER, cluster, finding.reason, finding.message)


def _finding(cluster: Cluster, about: AgentReport | None) -> Finding:
    state, use = cluster.spec.state, cluster.status.enrolled
    if not cluster.spec.admitted:
        return Finding(
            "Ready", False, state, "its access has been revoked; `underway join` gives it a new identity"
        )
    if use is None or use.enrolment != cluster.spec.enrolment:
        return Finding("Ready", False, "Joining", "its token has not been used yet")
    if about is None:
        return Finding(
            "Ready", None, "AgentSilent", "its agent is not connected; its engines may still be running"
        )
    if about.terminating or state == "Leaving":
        reason = "Terminating" if about.terminating else state
        return Finding("Ready", False, reason, "its engines are moving out")
    if about.gateway is None:
        return Finding("Ready", False, "NoAddress", f"its Service {names.GATEWAY} has no address yet")
    if trouble := about.routers.trouble(cluster.name, about.routers.tls_needed):
        return Finding("Ready", False, trouble.reason, f"{trouble.message}; try: {trouble.next}")
    return Finding("Ready", True, "Connected", "its agent is connected")

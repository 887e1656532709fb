"""This module wires up the endpoints at which agents reach the masters, and the cluster-operator."""

import contextlib
from collections.abc import AsyncIterator
from functools import partial

from aiohttp import web

from underway.api import CLUSTER, names
from underway.clusters.link import LINK_PATH, AllAgents, Links, open_links
from underway.clusters.membership.enrolment import ENROL_PATH
from underway.clusters.membership.impl.authenticator import MemberAuthenticator
from underway.clusters.membership.impl.cluster_operator import ROLE, ClusterOperator
from underway.clusters.membership.impl.metrics import cluster_samples
from underway.clusters.membership.stored import authority_from, issue_hub_identity, read_identity
from underway.clusters.membership.watched import WatchedSecret
from underway.core import Clock, Handle, Supervisor, Unavailable, WorkQueue
from underway.core.kube import Events, KubeModule
from underway.core.pki import Authority, Identity
from underway.core.web import Tls, accept, serving


class MembershipModule:
    """This object outlives a term of leadership, but the agents' connections do not."""

    def __init__(self, cluster: KubeModule, stored: WatchedSecret, clock: Clock) -> None:
        """`stored` is the authority's Secret."""
        self._stored = stored
        self._own: Identity | None = None
        self.tls = Tls(lambda: self._identity().entries())
        self._cluster = cluster
        self._clock = clock
        self._links: Handle[Links] = Handle()
        self._authenticator: Handle[MemberAuthenticator] = Handle()

    @contextlib.asynccontextmanager
    async def leading(self, events: Events) -> AsyncIterator[AllAgents]:
        async with Supervisor() as services, open_links(self._clock) as links, Supervisor() as roles:
            clusters = await self._cluster.store(services, CLUSTER)
            await self._stored.read()
            authority = self._authority
            # There is no leading without it.
            authority()
            authenticator = MemberAuthenticator(clusters, links, authority, self._clock)
            operator = ClusterOperator(clusters, links, authenticator, authority, events, self._clock)
            roles.start(ROLE, operator.run)
            mending = WorkQueue(ROLE, self._mend_hub_identity, workers=1)
            roles.start("hub's identity", lambda: mending.run(self._stored.changes()))
            metrics = self._cluster.metrics.including(partial(cluster_samples, links))
            with self._links.bind(links), self._authenticator.bind(authenticator), metrics:
                yield links

    async def accept_own_agent(self, request: web.Request) -> web.StreamResponse:
        """Accept the hub's agent, whose token has been checked."""
        socket = await accept(request)
        if self._links.bound:
            await self._links.get().serve(names.HUB, socket)
        return socket

    async def serve_members(self, host: str, port: int) -> None:
        """Serve the only port that other clusters reach. Its only paths are for enrolment and the link."""

        async def enrol(request: web.Request) -> web.StreamResponse:
            return await self._leaders_authenticator().enrol(request)

        async def link(request: web.Request) -> web.StreamResponse:
            return await self._leaders_authenticator().link(request)

        await self._stored.read()
        routes = [web.post(ENROL_PATH, enrol), web.get(LINK_PATH, link)]
        while True:
            own = self._identity()
            async with serving(routes, host, port, own.as_server()):
                async for _ in self._stored.changes():
                    if self._identity() != own:
                        break

    def _authority(self) -> Authority:
        return authority_from(self._stored.entries())

    def _identity(self) -> Identity:
        """Return this replica's own identity. It never expires, so an expired agent can still renew."""
        authority = self._authority()
        if self._own is None or self._own.authority != authority.certificate:
            try:
                self._own = authority.masters(self._clock.date())
            except ValueError as error:
                raise Unavailable(f"the key in Secret {names.AUTHORITY} cannot be read") from error
        return self._own

    async def _mend_hub_identity(self, _: str) -> None:
        """Follow an authority that is put back from a backup, or the hub's agent could never connect."""
        identity, authority = await read_identity(self._cluster.kube), self._authority()
        if identity and identity.authority != authority.certificate:
            await issue_hub_identity(self._cluster.kube, authority, self._clock.date())

    def _leaders_authenticator(self) -> MemberAuthenticator:
        if not self._authenticator.bound:
            # A member cannot follow a redirect to a pod, and a hop would slow every call.
            raise web.HTTPServiceUnavailable(text="this replica does not lead; dial again")
        return self._authenticator.get()

"""This module wires up the endpoints at which agents reach the masters, and the cluster-operator."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial

from aiohttp import web

from underway.api import CLUSTER, names
from underway.clusters.link import LINK_PATH, AllAgents, Lines, open_lines
from underway.clusters.membership.enrolment import ENROL_PATH
from underway.clusters.membership.impl.authenticator import MemberAuthenticator
from underway.clusters.membership.impl.cluster_operator import ROLE, ClusterOperator
from underway.clusters.membership.impl.metrics import cluster_samples
from underway.clusters.membership.stored import read_authority
from underway.core import Clock, Handle, Supervisor
from underway.core.kube import Events, KubeModule
from underway.core.web import accept, serving


class MembershipModule:
    """This object outlives a term of leadership, but the agents' connections do not."""

    def __init__(self, cluster: KubeModule, clock: Clock) -> None:
        self._cluster = cluster
        self._clock = clock
        self._lines: Handle[Lines] = Handle()
        self._door: Handle[MemberAuthenticator] = Handle()

    @contextlib.asynccontextmanager
    async def leading(self, events: Events) -> AsyncIterator[AllAgents]:
        async with Supervisor() as services, open_lines(self._clock) as lines, Supervisor() as roles:
            clusters = await self._cluster.store(services, CLUSTER)
            authority = await read_authority(self._cluster.kube)
            door = MemberAuthenticator(clusters, lines, authority, self._clock)
            roles.start(ROLE, ClusterOperator(clusters, lines, door, authority, events, self._clock).run)
            told = self._cluster.metrics.including(partial(cluster_samples, lines))
            with self._lines.bind(lines), self._door.bind(door), told:
                yield lines

    async def accept_own_agent(self, request: web.Request) -> web.StreamResponse:
        """Accept the hub's agent, whose token has been checked."""
        socket = await accept(request)
        if self._lines.bound:
            await self._lines.get().serve(names.HUB, socket)
        return socket

    async def serve_members(self, host: str, port: int) -> None:
        """Serve the only port that other clusters reach. Its only paths are for enrolment and the link."""

        async def enrol(request: web.Request) -> web.StreamResponse:
            return await self._authenticator().enrol(request)

        async def link(request: web.Request) -> web.StreamResponse:
            return await self._authenticator().link(request)

        own = (await read_authority(self._cluster.kube)).masters(self._clock.date())
        async with serving(
            [web.post(ENROL_PATH, enrol), web.get(LINK_PATH, link)], host, port, own.as_server()
        ):
            await asyncio.Future()

    def _authenticator(self) -> MemberAuthenticator:
        if not self._door.bound:
            # A member cannot follow a redirect to a pod, and a hop would slow every call.
            raise web.HTTPServiceUnavailable(text="this replica does not lead; dial again")
        return self._door.get()

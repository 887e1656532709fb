"""This module wires the agent's roles."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial

import msgspec
from aiohttp import web

from underway.agent.binding import Bindings, start_bindings, withdraw_bindings
from underway.agent.engine import Engines, start_engines
from underway.agent.topology_agent.impl.credentials import Copies
from underway.agent.topology_agent.impl.forced_failover import ForcedFailover
from underway.agent.topology_agent.impl.metrics import agent_samples
from underway.agent.topology_agent.impl.site import TopologyAgent
from underway.agent.topology_agent.impl.terminator import Terminator, termination_of
from underway.api import ENGINE, names
from underway.clusters.link import Uplink
from underway.clusters.membership import OwnIdentity
from underway.clusters.placement import make_offer
from underway.core import Clock, Handle, Supervisor
from underway.core.isolation import RoleLocks
from underway.core.kube import DEPLOYMENT, SECRET, SERVICE, KubeModule, let_all_go, let_go, restore_secrets
from underway.core.web import Replica, Socket, answer, body_of
from underway.datasets.operator import start_loaders
from underway.drivers import Drivers
from underway.releases.charts import start_chart_upgrades
from underway.releases.nodes import start_node_upgrades
from underway.router import start_routers

Dial = Callable[[OwnIdentity], AbstractAsyncContextManager[Socket]]


@dataclass(frozen=True, kw_only=True)
class Rights:
    """These rights say what the chart allows the agent to do outside its namespace."""

    bindings: bool
    releases: bool


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    engine: str | None = None


class AgentModule:
    """This object outlives a term of leadership. Nothing that `lead` makes does."""

    def __init__(
        self,
        cluster: KubeModule,
        replica: Replica,
        dial: Dial,
        rights: Rights,
        drivers: Drivers,
        clock: Clock,
    ) -> None:
        self._cluster = cluster
        self._replica = replica
        self._dial = dial
        self._rights = rights
        self._drivers = drivers
        self._clock = clock
        self._forced_failover: Handle[ForcedFailover] = Handle()
        self._locks = RoleLocks()

    @property
    def leading(self) -> bool:
        return self._forced_failover.bound

    async def force_failover(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        return await answer(
            lambda: self._forced_failover.get().force(request.match_info["name"], body.engine)
        )

    async def attend_role(self, request: web.Request) -> web.StreamResponse:
        return await self._locks.attend(request)

    async def abandon(self) -> None:
        """Withdraw the Bindings and remove our finalizers, since the namespace is being deleted.

        The Bindings come first, so that the deletion hangs if they stay.
        """
        cluster = self._cluster
        async with Supervisor() as services:
            events = cluster.events(services, self._replica.name)
            await withdraw_bindings(cluster, services, events, self._drivers, self._clock)
        await let_all_go(cluster.kube, ENGINE)
        await let_go(cluster.kube, DEPLOYMENT, names.AGENT)

    async def lead(self) -> None:
        cluster, replica, drivers, clock = self._cluster, self._replica, self._drivers, self._clock
        async with Supervisor() as services, Supervisor() as roles:
            events = cluster.events(services, replica.name)
            secrets = cluster.late_store(services, SECRET, names.MANAGED_BY)
            deployments = await cluster.store(services, DEPLOYMENT, {names.COMPONENT_LABEL: "agent"})
            termination = termination_of(deployments)
            identity = await OwnIdentity.load(cluster.kube, clock)
            engines = await start_engines(
                cluster,
                services,
                roles,
                secrets,
                self._locks,
                replica.name,
                events,
                drivers,
                termination,
                clock,
            )
            routers = await start_routers(cluster, services, roles, replica.token("router"))
            bindings = start_bindings(cluster, roles, secrets, events, drivers, termination, clock)
            copies = Copies(cluster.kube, secrets, partial(_in_use, engines, bindings), termination)
            site = TopologyAgent(
                own_engines=engines,
                routers=routers,
                loaders=start_loaders(cluster, roles, engines.report, drivers, clock, replica.name),
                bindings=bindings,
                identity=identity,
                gateways=await cluster.store(services, SERVICE, {names.COMPONENT_LABEL: "gateway"}),
                termination=termination,
                binds=self._rights.bindings,
                upgrades=(
                    await start_node_upgrades(cluster, services, clock),
                    start_chart_upgrades(cluster, clock),
                )
                if self._rights.releases
                else None,
                make_offer=partial(make_offer, cluster),
                store_credentials=copies.store,
            )
            uplink = Uplink(partial(self._dial, identity))
            forced_failover = ForcedFailover(engines, routers, drivers, lambda: uplink.connected, clock)
            terminator = Terminator(deployments, termination, engines, bindings, routers, site.wind_down)
            roles.start("terminator", terminator.run)
            if site.upgrades:
                roles.start("leftover HelmCharts", site.upgrades[1].sweep_forever)
            if identity.cluster != names.HUB:
                roles.start("credentials", copies.run)
                roles.start(
                    "tokens",
                    partial(restore_secrets, "topology-agent", cluster.kube, secrets, [names.TOKENS]),
                )
            roles.start("forced-failover", forced_failover.run)
            roles.start("uplink", partial(uplink.run, site))
            with (
                self._forced_failover.bind(forced_failover),
                cluster.metrics.including(partial(agent_samples, uplink, site)),
            ):
                await asyncio.Future()


def _in_use(engines: Engines, bindings: Bindings, subdomain: str) -> bool:
    return bindings.bindable(subdomain) or any(
        each.rpartition("-e")[0] == subdomain for each in engines.names()
    )

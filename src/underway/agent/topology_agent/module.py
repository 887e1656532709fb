"""This module wires the agent's roles."""

import asyncio
import contextlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial

import msgspec
from aiohttp import web

from underway.agent.binding import BindingOperator, start_bindings, withdraw_bindings
from underway.agent.dead_nodes import DeadNodes
from underway.agent.engine import EngineResourceOperator, Lookout, keep_placeholders, start_engines
from underway.agent.topology_agent.impl.budgets import close_budgets_while_alone
from underway.agent.topology_agent.impl.credentials import CredentialCopies
from underway.agent.topology_agent.impl.forced_failover import ForcedFailover
from underway.agent.topology_agent.impl.idle_sessions import close_idle_sessions
from underway.agent.topology_agent.impl.metrics import agent_samples, engine_samples
from underway.agent.topology_agent.impl.site import TopologyAgent
from underway.agent.topology_agent.impl.standby import GATEWAY_LABELS, Standby
from underway.agent.topology_agent.impl.terminator import Terminator, termination_of
from underway.api import ENGINE, OwnPodSettings, names
from underway.clusters.link import Uplink
from underway.clusters.membership import OwnIdentity, WatchedSecret
from underway.clusters.placement import make_offer
from underway.core import Clock, Handle, Refused, Supervisor, Unavailable
from underway.core.isolation import RoleLocks
from underway.core.kube import (
    DEPLOYMENT,
    SECRET,
    SERVICE,
    KubeModule,
    OwnPod,
    let_all_go,
    let_go,
    restore_secrets,
)
from underway.core.web import Replica, Socket, answer, body_of
from underway.datasets.operator import start_loaders
from underway.drivers import Drivers
from underway.releases.charts import ChartUpgrades
from underway.releases.nodes import start_node_upgrades
from underway.router import start_routers

_LEAVE_S = 5.0

Dial = Callable[[OwnIdentity], AbstractAsyncContextManager[Socket]]


@dataclass(frozen=True, kw_only=True)
class Rights:
    """These rights say what the chart allows the agent to do outside its namespace."""

    bindings: bool
    releases: bool


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    engine: str | None = None


@dataclass(frozen=True)
class AgentModule:
    """This object outlives a term of leadership. Nothing that `lead` makes does."""

    cluster: KubeModule
    replica: Replica
    stored_identity: WatchedSecret
    dial: Dial
    dead_nodes: DeadNodes
    rights: Rights
    pod_settings: OwnPodSettings
    drivers: Drivers
    clock: Clock
    locks: RoleLocks = field(default_factory=RoleLocks)
    _forced_failover: Handle[ForcedFailover] = field(default_factory=Handle)

    @cached_property
    def _standby(self) -> Standby:
        return Standby(self.cluster, Lookout(self.drivers, self.clock))

    def standing_by(self) -> AbstractAsyncContextManager[None]:
        """Keep ready to lead. Every call of `lead` must lie within this block."""
        return self._standby.standing_by()

    @property
    def leading(self) -> bool:
        return self._forced_failover.bound

    async def force_failover(self, request: web.Request) -> web.Response:
        body = await body_of(request, _Request)
        return await answer(
            lambda: self._forced_failover.get().force(request.match_info["name"], body.engine)
        )

    async def abandon(self) -> None:
        """Withdraw the Bindings and remove our finalizers, since the namespace is being deleted.

        The Bindings come first, so that the deletion hangs if they stay.
        """
        cluster = self.cluster
        async with Supervisor() as services:
            events = cluster.events(services, self.replica.name)
            await withdraw_bindings(cluster, services, events, self.drivers, self.clock)
        await let_all_go(cluster.kube, ENGINE)
        await let_go(cluster.kube, DEPLOYMENT, names.AGENT)

    async def leave_if_deleted(self) -> None:
        """Let the agent's Deployment go, if that is being deleted and no engine is left.

        A deletion in the foreground, as by Argo CD, ends the pods first and leaves nobody else to do it.
        """
        with contextlib.suppress(Unavailable, Refused, TimeoutError):
            async with asyncio.timeout(_LEAVE_S):
                own = await self.cluster.kube.get(DEPLOYMENT, names.AGENT)
                foreground = own is not None and "foregroundDeletion" in own.metadata.finalizers
                if foreground and not await self.cluster.kube.list(ENGINE):
                    await self.abandon()

    async def lead(self) -> None:
        replica, drivers, clock = self.replica, self.drivers, self.clock
        async with self._standby.leading() as cluster, Supervisor() as services, Supervisor() as roles:
            events = cluster.events(services, replica.name)
            secrets = cluster.late_store(services, SECRET, names.MANAGED_BY)
            deployments = await cluster.store(services, DEPLOYMENT, {names.COMPONENT_LABEL: "agent"})
            termination = termination_of(deployments)
            own = OwnPod(cluster.kube, replica.name, self.pod_settings)
            identity = await OwnIdentity.load(cluster.kube, self.stored_identity, clock)
            engines = await start_engines(
                cluster,
                services,
                roles,
                secrets,
                self.locks,
                self._standby.lookout,
                self.dead_nodes.includes,
                own,
                events,
                drivers,
                termination,
                clock,
            )
            routers = await start_routers(cluster, services, roles, replica.token("router"))
            bindings = start_bindings(cluster, roles, secrets, events, drivers, termination, clock)
            copies = CredentialCopies(cluster.kube, secrets, partial(_in_use, engines, bindings), termination)
            site = TopologyAgent(
                own_engines=engines,
                routers=routers,
                loaders=start_loaders(cluster, roles, engines.report, drivers, clock, own),
                bindings=bindings,
                identity=identity,
                gateways=await cluster.store(services, SERVICE, GATEWAY_LABELS),
                termination=termination,
                binds=self.rights.bindings,
                upgrades=(
                    await start_node_upgrades(cluster, services, own, clock),
                    ChartUpgrades(cluster, clock),
                )
                if self.rights.releases
                else None,
                make_offer=partial(make_offer, cluster),
                keep_placeholders=partial(keep_placeholders, cluster.kube, own, drivers),
                store_credentials=copies.store,
            )
            uplink = Uplink(partial(self.dial, identity))
            forced_failover = ForcedFailover(engines, routers, drivers, lambda: uplink.connected, clock)
            terminator = Terminator(deployments, termination, engines, bindings, routers, site.wind_down)
            roles.start("terminator", terminator.run)
            if site.upgrades:
                roles.start("leftover HelmCharts", site.upgrades[1].sweep_forever)
            if identity.cluster != names.HUB:
                roles.start("credentials", copies.run)
                restore = partial(restore_secrets, "topology-agent", cluster.kube, secrets, [names.TOKENS])
                roles.start("tokens", restore)
            roles.start("forced-failover", forced_failover.run)
            roles.start("budgets", partial(close_budgets_while_alone, engines, lambda: uplink.connected))
            roles.start("idle sessions", partial(close_idle_sessions, engines, routers))
            roles.start("uplink", partial(uplink.run, site))
            with (
                self._forced_failover.bind(forced_failover),
                cluster.metrics.including(partial(agent_samples, uplink, site)),
                cluster.metrics.including(lambda: engine_samples(engines.vitals())),
            ):
                await asyncio.Future()


def _in_use(engines: EngineResourceOperator, bindings: BindingOperator, subdomain: str) -> bool:
    return bindings.bindable(subdomain) or subdomain in map(names.subdomain_of, engines.names())

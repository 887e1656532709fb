"""This module wires the masters' roles."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from underway.api import SUBDOMAIN, TOPOLOGY, Subdomain, names
from underway.availability import HEALTH_CHECKER, AvailabilityModule
from underway.clusters.link import AllAgents
from underway.clusters.placement import new_launch_queue
from underway.core import Clock, Handle, Supervisor
from underway.core.isolation import Role, RoleLocks, RoleWorkloads, take_lock
from underway.core.kube import SECRET, Events, KubeModule, let_all_go, restore_secrets
from underway.core.web import Replica
from underway.datasets.operator import DatasetsModule
from underway.drivers import Drivers
from underway.masters.topology.impl import resource_operator, subdomain_operator, topology_operator
from underway.masters.topology.impl.credentials import KeptSecrets, labels_of
from underway.masters.topology.impl.endpoints import Endpoints
from underway.masters.topology.impl.isolated.role_set import (
    DATASET_OPERATOR,
    IsolatedDependencies,
    IsolatedRoleSet,
    lock_name,
)
from underway.masters.topology.impl.isolated.roles import (
    DatasetRole,
    HealthCheckerRole,
    OperatorRole,
    RoleDependencies,
)
from underway.masters.topology.impl.metrics import TopologyMetrics
from underway.masters.topology.impl.offer_source import AgentsOfferSource
from underway.masters.topology.impl.plan_source import MastersPlanSource
from underway.masters.topology.impl.publisher import StatusPublisher
from underway.masters.topology.impl.role_set import CompactRoleSet, RoleSet
from underway.masters.topology.impl.update_turn import update_rate_limiter
from underway.masters.topology.interface import PlanSource, Subdomains
from underway.releases.operator import RELEASE_OPERATOR, run_releases

SUBDOMAIN_ROLES = subdomain_operator.ROLE, HEALTH_CHECKER, DATASET_OPERATOR


class TopologyModule:
    """This object outlives a term of leadership. Nothing that `lead` makes does."""

    def __init__(self, name: str, cluster: KubeModule, drivers: Drivers, clock: Clock, version: str) -> None:
        self._name = name
        self._cluster = cluster
        self._drivers = drivers
        self._clock = clock
        self._version = version
        self._subdomains: Handle[Subdomains] = Handle()
        self._plan_source: Handle[PlanSource] = Handle()
        self._locks = RoleLocks()

    @property
    def leading(self) -> bool:
        return self._subdomains.bound

    def endpoints(self) -> list[tuple[str, str, Handler]]:
        endpoints = Endpoints(self._subdomains, self._plan_source)
        return [
            ("GET", "/v1/live", endpoints.live),
            ("GET", "/v1/queue", endpoints.queue),
            ("GET", "/v1/outlook", endpoints.outlook),
            ("POST", "/v1/releases/check", endpoints.check),
            ("POST", "/v1/subdomains/{name}/switchover", endpoints.switchover),
            ("POST", "/v1/subdomains/{name}/failover", endpoints.failover),
            ("POST", "/v1/subdomains/{name}/reseed", endpoints.reseed),
            ("POST", "/v1/subdomains/{name}/retry", endpoints.retry),
        ]

    async def attend_role(self, request: web.Request) -> web.StreamResponse:
        return await self._locks.attend(request)

    async def abandon(self) -> None:
        """Remove the finalizers of the Subdomains and the Topology, since the namespace is being deleted.

        A Release that is under way stays, because it may have cordoned a node.
        """
        await let_all_go(self._cluster.kube, SUBDOMAIN)
        await let_all_go(self._cluster.kube, TOPOLOGY)

    async def lead(self, agents: AllAgents, events: Events, own_pod: str) -> None:
        cluster, clock, drivers = self._cluster, self._clock, self._drivers
        async with Supervisor() as services, Supervisor() as roles:
            secrets = KeptSecrets(
                cluster.kube, cluster.late_store(services, SECRET, names.MANAGED_BY), drivers
            )
            topologies = await cluster.store(services, TOPOLOGY)
            subdomains = await cluster.store(services, SUBDOMAIN, names.MANAGED_BY)
            workloads = await RoleWorkloads.start(cluster, services, names.MASTERS, own_pod)
            queue = new_launch_queue(AgentsOfferSource(agents), clock)
            deps = subdomain_operator.Dependencies(
                subdomains,
                agents,
                queue,
                drivers,
                secrets,
                StatusPublisher(subdomains, events, clock),
                events,
                clock,
                self._version,
                update_rate_limiter(clock),
            )
            availability = AvailabilityModule(subdomains, agents, drivers, events, clock)
            datasets = DatasetsModule(subdomains, agents, events, clock)
            isolated = IsolatedDependencies(self._locks, workloads, agents, queue, clock)

            def start_roles(subdomain: Subdomain, on_news: Callable[[], None]) -> RoleSet:
                if subdomain.spec.layout == "isolated":
                    return IsolatedRoleSet(subdomain.name, isolated, on_news)
                return CompactRoleSet(subdomain.name, deps, availability, datasets, on_news)

            resources = resource_operator.SubdomainResourceOperator(
                subdomains, start_roles, workloads, agents, queue, deps.publisher, events, clock
            )
            operator = topology_operator.TopologyOperator(
                self._name, topologies, subdomains, events, clock, self._version
            )
            roles.start("credentials", secrets.run)
            own = names.TOKENS, names.AUTHORITY, names.IDENTITY
            roles.start(
                "own secrets",
                partial(restore_secrets, topology_operator.ROLE, cluster.kube, secrets.store, own),
            )
            roles.start("launch-queue", queue.run)
            roles.start(resource_operator.ROLE, resources.run)
            roles.start(topology_operator.ROLE, operator.run)
            releases = partial(run_releases, cluster, agents, topologies, subdomains, events, clock)
            roles.start(RELEASE_OPERATOR, releases)
            plan_source = MastersPlanSource(
                cluster.kube, agents, topologies, subdomains, clock, self._version
            )
            figures = TopologyMetrics(subdomains, resources.live_in, agents, queue)
            with (
                self._subdomains.bind(resources),
                self._plan_source.bind(plan_source),
                cluster.metrics.including(figures.samples),
            ):
                await asyncio.Future()


async def run_subdomain_role(
    arguments: Sequence[str],
    cluster: KubeModule,
    replica: Replica,
    drivers: Drivers,
    clock: Clock,
    version: str,
) -> None:
    """Run one role of one sub-domain, as `IsolatedRoleSet` has asked for it."""
    role, name, *dataset = arguments

    async def make(services: Supervisor) -> Role:
        subdomains = await cluster.store(services, SUBDOMAIN, labels_of(name))
        deps = RoleDependencies(
            name, subdomains, cluster.events(services, replica.name), drivers, clock, version
        )
        if dataset:
            return DatasetRole(deps, *dataset)
        if role == HEALTH_CHECKER:
            return HealthCheckerRole(deps)
        return OperatorRole(
            deps, KeptSecrets(cluster.kube, cluster.late_store(services, SECRET, labels_of(name)), drivers)
        )

    masters = f"{names.MASTERS}:{names.HTTP_PORT}"
    acting: Handle[Role] = Handle()
    cluster.metrics.introduce(names.dataset_operator(*dataset) if dataset else role, lambda: acting.bound)
    await take_lock(masters, lock_name(role, name, *dataset), replica.token("role"), make, acting)

"""This module wires the masters' roles."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from underway.api import SUBDOMAIN, TOPOLOGY, Subdomain, names
from underway.availability import HEALTH_CHECKER
from underway.clusters.link import AllAgents
from underway.clusters.placement import new_launch_queue
from underway.core import Clock, Handle, Supervisor
from underway.core.isolation import Role, RoleLocks, RoleWorkloads, take_lock
from underway.core.kube import SECRET, Events, KubeModule, OwnPod, let_all_go, restore_secrets
from underway.core.web import Replica
from underway.drivers import Drivers
from underway.masters.topology.impl import resource_operator, subdomain_operator, topology_operator
from underway.masters.topology.impl.credentials import KeptSecrets
from underway.masters.topology.impl.endpoints import Endpoints
from underway.masters.topology.impl.isolated.role_set import DATASET_OPERATOR, IsolatedRoleSet, lock_name
from underway.masters.topology.impl.isolated.roles import (
    DatasetRole,
    HealthCheckerRole,
    OperatorRole,
    RoleDependencies,
)
from underway.masters.topology.impl.metrics import topology_samples
from underway.masters.topology.impl.offer_source import AgentsOfferSource
from underway.masters.topology.impl.onlookers import keep_onlookers_token
from underway.masters.topology.impl.plan_source import PlanSource
from underway.masters.topology.impl.role_set import CompactRoleSet, RoleSet
from underway.releases.operator import RELEASE_OPERATOR, run_releases

SUBDOMAIN_ROLES = subdomain_operator.ROLE, HEALTH_CHECKER, DATASET_OPERATOR


@dataclass(frozen=True)
class TopologyModule:
    """This object outlives a term of leadership. Nothing that `lead` makes does."""

    name: str
    cluster: KubeModule
    drivers: Drivers
    clock: Clock
    locks: RoleLocks = field(default_factory=RoleLocks)
    endpoints: Endpoints = field(default_factory=Endpoints)

    @property
    def leading(self) -> bool:
        return self.endpoints.subdomains.bound

    async def abandon(self) -> None:
        """Remove the finalizers of the Subdomains and the Topology, since the namespace is being deleted.

        A Release that is under way stays, because it may have cordoned a node.
        """
        await let_all_go(self.cluster.kube, SUBDOMAIN)
        await let_all_go(self.cluster.kube, TOPOLOGY)

    async def lead(self, agents: AllAgents, events: Events, own: OwnPod) -> None:
        cluster, clock, drivers = self.cluster, self.clock, self.drivers
        async with Supervisor() as services, Supervisor() as roles:
            secrets = KeptSecrets(
                cluster.kube, cluster.late_store(services, SECRET, names.MANAGED_BY), drivers
            )
            topologies = await cluster.store(services, TOPOLOGY)
            subdomains = await cluster.store(services, SUBDOMAIN)
            workloads = await RoleWorkloads.start(cluster, services, names.MASTERS, own)
            queue = new_launch_queue(AgentsOfferSource(agents), clock)
            deps = subdomain_operator.Dependencies(subdomains, agents, queue, drivers, secrets, events, clock)

            def start_roles(subdomain: Subdomain, on_news: Callable[[], None]) -> RoleSet:
                if subdomain.spec.layout == "isolated":
                    return IsolatedRoleSet(subdomain.name, deps, self.locks, workloads, on_news)
                return CompactRoleSet(subdomain.name, deps, on_news)

            resources = resource_operator.SubdomainResourceOperator(
                deps, start_roles, workloads, agents, queue
            )
            operator = topology_operator.TopologyOperator(self.name, topologies, subdomains, events, clock)
            roles.start("credentials", secrets.run)
            restored = names.TOKENS, names.AUTHORITY, names.IDENTITY
            restore = partial(restore_secrets, topology_operator.ROLE, cluster.kube, secrets.store, restored)
            roles.start("own secrets", restore)
            derive = partial(
                keep_onlookers_token, topology_operator.ROLE, secrets.store, topologies, self.name
            )
            roles.start("onlookers' token", derive)
            roles.start("launch-queue", queue.run)
            roles.start(resource_operator.ROLE, resources.run)
            roles.start(topology_operator.ROLE, operator.run)
            releases = partial(run_releases, cluster, agents, topologies, subdomains, events, clock)
            roles.start(RELEASE_OPERATOR, releases)
            plan_source = PlanSource(cluster.kube, agents, topologies, subdomains, clock)
            samples = partial(topology_samples, subdomains, resources.live_in, agents, queue)
            with (
                self.endpoints.subdomains.bind(resources),
                self.endpoints.plan_source.bind(plan_source),
                cluster.metrics.including(samples),
            ):
                await asyncio.Future()


async def run_subdomain_role(
    arguments: Sequence[str], cluster: KubeModule, replica: Replica, drivers: Drivers, clock: Clock
) -> None:
    """Run one role of one sub-domain, as `IsolatedRoleSet` has asked for it."""
    role, name, *dataset = arguments
    labels = names.subdomain_labels(name)

    async def make(services: Supervisor) -> Role:
        subdomains = await cluster.store(services, SUBDOMAIN, {".metadata.name": name})
        deps = RoleDependencies(name, subdomains, cluster.events(services, replica.name), drivers, clock)
        if dataset:
            return DatasetRole(deps, *dataset)
        if role == HEALTH_CHECKER:
            return HealthCheckerRole(deps)
        secrets = cluster.late_store(services, SECRET, labels)
        return OperatorRole(deps, KeptSecrets(cluster.kube, secrets, drivers))

    masters = f"{names.MASTERS}:{names.HTTP_PORT}"
    acting: Handle[Role] = Handle()
    cluster.metrics.introduce(names.dataset_operator(*dataset) if dataset else role, lambda: acting.bound)
    await take_lock(masters, lock_name(role, name, *dataset), replica.token("role"), make, acting)

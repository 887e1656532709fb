"""Wires the masters' roles."""

import asyncio

from aiohttp.typedefs import Handler

from underway.api import SUBDOMAIN, TOPOLOGY, names
from underway.availability import AvailabilityModule
from underway.core import Clock, Handle, Supervisor
from underway.datasets import DatasetsModule
from underway.drivers import Drivers
from underway.kube import Events, KubeModule
from underway.launch import new_launch_queue
from underway.link import Agents
from underway.topology.impl import resource_operator, topology_operator
from underway.topology.impl.credentials import KeptSecrets
from underway.topology.impl.endpoints import Endpoints
from underway.topology.impl.market import AgentsMarket
from underway.topology.impl.publisher import StatusPublisher
from underway.topology.impl.subdomain_operator import Surroundings
from underway.topology.interface import Subdomains


class TopologyModule:
    """It outlives leadership. Everything that `lead` makes does not."""

    def __init__(self, name: str, cluster: KubeModule, drivers: Drivers, clock: Clock, version: str) -> None:
        self._name = name
        self._cluster = cluster
        self._drivers = drivers
        self._clock = clock
        self._version = version
        self._subdomains: Handle[Subdomains] = Handle()

    @property
    def leading(self) -> bool:
        return self._subdomains.bound

    def endpoints(self) -> list[tuple[str, str, Handler]]:
        endpoints = Endpoints(self._subdomains)
        return [
            ("GET", "/v1/live", endpoints.live),
            ("GET", "/v1/queue", endpoints.queue),
            ("POST", "/v1/subdomains/{name}/switchover", endpoints.switchover),
            ("POST", "/v1/subdomains/{name}/failover", endpoints.failover),
            ("POST", "/v1/subdomains/{name}/reseed", endpoints.reseed),
            ("POST", "/v1/subdomains/{name}/retry", endpoints.retry),
        ]

    async def lead(self, agents: Agents, events: Events) -> None:
        cluster, clock, drivers = self._cluster, self._clock, self._drivers
        async with Supervisor() as services, Supervisor() as roles:
            topologies = await cluster.store(services, TOPOLOGY)
            subdomains = await cluster.store(services, SUBDOMAIN, names.MANAGED_BY)
            queue = new_launch_queue(AgentsMarket(agents), clock)
            around = Surroundings(
                subdomains,
                agents,
                queue,
                drivers,
                KeptSecrets(cluster.kube, drivers),
                StatusPublisher(subdomains, events, clock),
                events,
                clock,
                self._version,
            )
            availability = AvailabilityModule(subdomains, agents, drivers, events, clock)
            datasets = DatasetsModule(subdomains, agents, events, clock)
            resources = resource_operator.SubdomainResourceOperator(around, availability, datasets)
            operator = topology_operator.TopologyOperator(
                self._name, topologies, subdomains, events, clock, self._version
            )
            roles.start("launch-queue", queue.run)
            roles.start(resource_operator.ROLE, resources.run)
            roles.start(topology_operator.ROLE, operator.run)
            with self._subdomains.bind(resources):
                await asyncio.Future()

"""Wires the release-operator."""

from functools import partial

from underway.api import RELEASE, Subdomain, Topology
from underway.core import Clock, Supervisor
from underway.kube import Events, KubeModule, Store
from underway.link import Agents
from underway.release.impl.driver import Driver
from underway.release.impl.estate import Estate
from underway.release.impl.operator import ReleaseOperator
from underway.release.impl.pins import Pins
from underway.release.impl.preflight import Preflight
from underway.release.impl.publisher import Publisher


async def run_releases(
    cluster: KubeModule,
    agents: Agents,
    topologies: Store[Topology],
    subdomains: Store[Subdomain],
    events: Events,
    clock: Clock,
) -> None:
    """It fills its own cache, so that no failover waits for that."""
    async with Supervisor() as services:
        releases = await cluster.store(services, RELEASE)
        estate, pins = Estate(agents, topologies, subdomains), Pins(cluster.kube)
        publisher = Publisher(releases, clock)
        driver = Driver(estate, pins, publisher, events, clock)
        preflight = partial(Preflight, cluster.kube, estate, pins, clock)
        await ReleaseOperator(releases, driver, preflight, pins, publisher, events).run()

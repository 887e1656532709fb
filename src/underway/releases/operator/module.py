"""This module wires the release-operator."""

from functools import partial

from msgspec.structs import replace

from underway.api import RELEASE, Release, Subdomain, Topology, Wait
from underway.clusters.link import Agents
from underway.core import Clock, Refused, Supervisor
from underway.core.kube import Events, Kube, KubeModule, Store
from underway.releases.operator.checks import Cleared
from underway.releases.operator.impl.auditor import Auditor
from underway.releases.operator.impl.inventory import Inventory
from underway.releases.operator.impl.metrics import release_samples
from underway.releases.operator.impl.operator import ReleaseOperator
from underway.releases.operator.impl.pins import Pins
from underway.releases.operator.impl.preflight import Preflight
from underway.releases.operator.impl.publisher import Publisher
from underway.releases.operator.impl.reservations import Reservations
from underway.releases.operator.impl.runner import Runner
from underway.releases.operator.stages import OWN_CHART


async def run_releases(
    cluster: KubeModule,
    agents: Agents,
    topologies: Store[Topology],
    subdomains: Store[Subdomain],
    events: Events,
    clock: Clock,
) -> None:
    """Run the release-operator. The operator fills its own cache, so that no failover waits for that."""
    async with Supervisor() as services:
        releases = await cluster.store(services, RELEASE)
        inventory, pins = Inventory(agents, topologies, subdomains), Pins(cluster.kube)
        publisher = Publisher(releases, clock)
        reservations = Reservations(subdomains)
        runner = Runner(inventory, reservations, pins, publisher, events, clock)
        preflight = partial(Preflight, cluster.kube, inventory, pins, clock)
        auditor = Auditor(inventory, pins, clock)
        with cluster.metrics.including(partial(release_samples, releases)):
            await ReleaseOperator(
                releases, runner, reservations, preflight, pins, auditor, publisher, events
            ).run()


async def check_release(
    release: Release,
    kube: Kube,
    agents: Agents,
    topologies: Store[Topology],
    subdomains: Store[Subdomain],
    clock: Clock,
) -> Cleared:
    """Check a Release for a plan, and return only the values of Underway's own chart.

    A plan needs no other values, and they may hold secrets.
    """
    found = await Preflight(kube, Inventory(agents, topologies, subdomains), Pins(kube), clock).check(release)
    if isinstance(found, Wait):
        raise Refused(f"{release.name} would not begin: {found.message}")
    charts = (each if each.chart == OWN_CHART else replace(each, values={}) for each in found.target.charts)
    return Cleared(found.run, replace(found.target, charts=tuple(charts)), found.nodes)

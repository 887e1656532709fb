"""This module wires the datasets' roles."""

from collections.abc import Callable

from underway.api import Subdomain
from underway.clusters.link import Agents
from underway.clusters.link.messages import EngineGone, EngineReport
from underway.core import Clock, Supervisor
from underway.core.kube import Events, KubeModule, OwnPod, Store
from underway.datasets.operator.impl.loaders import ClusterLoaders
from underway.datasets.operator.impl.operator import Dependencies
from underway.datasets.operator.impl.operators import SubdomainDatasets
from underway.datasets.operator.interface import DatasetOperators
from underway.drivers import Drivers


def dataset_operators(
    subdomain: str,
    subdomains: Store[Subdomain],
    agents: Agents,
    events: Events,
    clock: Clock,
    only: str | None = None,
) -> DatasetOperators:
    """Make the masters' half, for all of a sub-domain's datasets or for `only` one."""
    return SubdomainDatasets(subdomain, only, Dependencies(subdomains, agents, events, clock))


def start_loaders(
    cluster: KubeModule,
    roles: Supervisor,
    engine_report: Callable[[str], EngineReport | EngineGone],
    drivers: Drivers,
    clock: Clock,
    own: OwnPod,
) -> ClusterLoaders:
    """Start the agent's half. The built-in loaders run the image of the agent's own pod."""
    loaders = ClusterLoaders(cluster, engine_report, drivers, clock, own)
    roles.start("loaders", loaders.run)
    return loaders

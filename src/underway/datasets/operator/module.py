"""This module wires the datasets' roles."""

from collections.abc import Callable

from underway.api import Subdomain
from underway.clusters.link import Agents, EngineGone, EngineReport
from underway.core import Clock, Supervisor
from underway.core.kube import Events, KubeModule, Store
from underway.datasets.operator.impl.loaders import ClusterLoaders
from underway.datasets.operator.impl.operator import Dependencies
from underway.datasets.operator.impl.operators import SubdomainDatasets
from underway.datasets.operator.interface import DatasetOperators, Loaders
from underway.drivers import Drivers


class DatasetsModule:
    """This class wires the masters' half."""

    def __init__(self, subdomains: Store[Subdomain], agents: Agents, events: Events, clock: Clock) -> None:
        self._deps = Dependencies(subdomains, agents, events, clock)

    def operators(self, subdomain: str, only: str | None = None) -> DatasetOperators:
        return SubdomainDatasets(subdomain, only, self._deps)


def start_loaders(
    cluster: KubeModule,
    roles: Supervisor,
    engine_report: Callable[[str], EngineReport | EngineGone],
    drivers: Drivers,
    clock: Clock,
    own_pod: str,
) -> Loaders:
    """Start the agent's half. The built-in loaders run the image of `own_pod`."""
    loaders = ClusterLoaders(cluster, engine_report, drivers, clock, own_pod)
    roles.start("loaders", loaders.run)
    return loaders

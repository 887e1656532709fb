"""This module holds all sub-domains of a rehearsal."""

from collections.abc import Iterable, Set

from underway.api import Metadata, Subdomain, TopologySpec
from underway.cli.planning.plan import Plan, Step, Stop, exposures
from underway.cli.planning.subdomain import Stage, Understudy
from underway.clusters.placement import Forecast
from underway.drivers import Drivers
from underway.masters.topology import Outlook, subdomain_specs
from underway.releases.operator import Tenant


class Inventory:
    def __init__(self, outlook: Outlook, drivers: Drivers, missing_config_maps: Set[str]) -> None:
        self.steps: list[Step] = []
        forecast = Forecast(outlook.offers, outlook.closed)
        self._stage = Stage(outlook, drivers, forecast, missing_config_maps, self.steps)
        self._cast = {each.name: Understudy(each, self._stage) for each in outlook.subdomains}
        self._tenants: dict[str, Tenant] = {}

    def settle(self, topology: TopologySpec | None = None) -> None:
        """Apply `topology`, if one is given, and let every sub-domain take all steps that follow."""
        specs = subdomain_specs(topology) if topology else {}
        for name in sorted({*specs, *self._cast}):
            if name not in self._cast:
                new = Subdomain(metadata=Metadata(name=name, generation=1), spec=specs[name])
                self._cast[name] = Understudy(new, self._stage)
            if topology:
                self._cast[name].give(specs.get(name))
            self._settle(self._cast[name])
            if topology and name not in specs and not self._cast[name].wait:
                del self._cast[name], self._tenants[name]

    def mark(self, cluster: str, node: str, marked: bool) -> None:
        for each in self._on(cluster, node):
            each.mark(self._tenants[each.name].on(cluster, node), marked)
            self._settle(each)

    def reboot(self, cluster: str, node: str) -> None:
        for each in self._on(cluster, node):
            each.restart(self._tenants[each.name].on(cluster, node))

    def tenants(self) -> list[Tenant]:
        return list(self._tenants.values())

    def plan(self, *stops: Stop) -> Plan:
        own = (
            Stop(name, w.reason, w.message, w.next) for name, each in self._cast.items() if (w := each.wait)
        )
        last_time_s = {
            each.name: each.status.last_unprotected_seconds for each in self._stage.outlook.subdomains
        }
        # A sub-domain that is removed has no clients left to miss it.
        found = (each for each in exposures(self.steps, last_time_s) if each.subdomain in self._cast)
        return Plan(self.steps, [*own, *stops], sorted(found, key=lambda each: each.first))

    def _on(self, cluster: str, node: str) -> list[Understudy]:
        return [self._cast[name] for name, each in sorted(self._tenants.items()) if each.on(cluster, node)]

    def _settle(self, understudy: Understudy) -> None:
        understudy.settle()
        self._tenants[understudy.name] = understudy.tenant()


def plan_topology(
    outlook: Outlook,
    topology: TopologySpec,
    drivers: Drivers,
    missing_config_maps: Set[str] = frozenset(),
    first: Iterable[Step] = (),
) -> Plan:
    """Return the plan for a new topology. `first` holds the steps that Helm takes itself."""
    inventory = Inventory(outlook, drivers, missing_config_maps)
    inventory.steps += first
    inventory.settle(topology)
    return inventory.plan()

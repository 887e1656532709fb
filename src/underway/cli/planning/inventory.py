"""This module simulates all sub-domains of a topology for a plan."""

import dataclasses
from collections.abc import Iterable, Mapping, Set

from underway.api import Metadata, Subdomain, TopologySpec, names
from underway.cli.planning.plan import Plan, Step, Stop, exposures
from underway.cli.planning.subdomain import SimulatedSubdomain, Simulation
from underway.clusters.placement import Forecast
from underway.drivers import Drivers
from underway.masters.topology import Outlook, is_stopped_by, subdomain_specs
from underway.releases.operator import Tenant


class Inventory:
    def __init__(self, outlook: Outlook, drivers: Drivers, missing_config_maps: Set[str]) -> None:
        self.steps: list[Step] = []
        forecast = Forecast(outlook.offers, outlook.closed)
        self._simulation = Simulation(outlook, drivers, forecast, missing_config_maps, self.steps)
        self._subdomains = {
            each.name: SimulatedSubdomain(each, self._simulation) for each in outlook.subdomains
        }
        self._tenants: dict[str, Tenant] = {}

    def settle(self, topology: TopologySpec | None = None) -> None:
        """Apply `topology`, if one is given, and let every sub-domain take all steps that follow."""
        specs = subdomain_specs(topology) if topology else {}
        for name in sorted({*specs, *self._subdomains}):
            if name not in self._subdomains:
                new = Subdomain(
                    metadata=Metadata(name=name, generation=1, labels=names.subdomain_labels(name)),
                    spec=specs[name],
                )
                self._subdomains[name] = SimulatedSubdomain(new, self._simulation)
            stopped = topology is not None and is_stopped_by(self._subdomains[name].resource, specs)
            if stopped or name in specs:
                self._subdomains[name].apply_spec(specs.get(name))
            self._settle(self._subdomains[name])
            if stopped and not self._subdomains[name].wait:
                del self._subdomains[name], self._tenants[name]

    def reserve(self, release: str, wanted: Mapping[str, bool]) -> None:
        for name, reserved in wanted.items():
            self._subdomains[name].reserve(release if reserved else None)
            self._settle(self._subdomains[name])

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
        own = (Stop.at(name, each.wait) for name, each in self._subdomains.items() if each.wait)
        before = self._simulation.outlook.subdomains
        last_time_s = {each.name: each.status.last_unprotected_seconds for each in before}
        # A sub-domain that is removed has no clients left to miss it.
        found = (each for each in exposures(self.steps, last_time_s) if each.subdomain in self._subdomains)
        return Plan(self.steps, [*own, *stops], sorted(found, key=lambda each: each.first))

    def _on(self, cluster: str, node: str) -> list[SimulatedSubdomain]:
        return [
            self._subdomains[name] for name, each in sorted(self._tenants.items()) if each.on(cluster, node)
        ]

    def _settle(self, subdomain: SimulatedSubdomain) -> None:
        subdomain.settle()
        self._tenants[subdomain.name] = subdomain.tenant()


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
    plan = inventory.plan()
    # What holds up a team's own sub-domain is nothing that these values could change.
    theirs = {each.name for each in outlook.subdomains if not each.owned} - subdomain_specs(topology).keys()
    return dataclasses.replace(plan, stops=[each for each in plan.stops if each.subject not in theirs])

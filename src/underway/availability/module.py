"""This module wires up each sub-domain's failover controller and health checker."""

from collections.abc import Callable
from dataclasses import dataclass

from underway.api import Subdomain
from underway.availability.impl.failover_controller import FailoverControllerActor
from underway.availability.impl.health_checker import HealthCheckerActor
from underway.availability.interface import FailoverController, HealthChecker, Standing
from underway.clusters.link import Agents
from underway.core import Clock
from underway.core.kube import Events, Store
from underway.drivers import Drivers


@dataclass(frozen=True)
class AvailabilityModule:
    subdomains: Store[Subdomain]
    agents: Agents
    drivers: Drivers
    events: Events
    clock: Clock

    def failover_controller(
        self, subdomain: str, on_news: Callable[[], None] = lambda: None
    ) -> FailoverController:
        """`on_news` is called when an engine falls silent or behind, or is back."""
        return FailoverControllerActor(
            subdomain, self.subdomains, self.agents, self.drivers, self.events, self.clock, on_news
        )

    def health_checker(
        self,
        subdomain: str,
        standing: Callable[[], Standing | None],
        on_news: Callable[[], None] = lambda: None,
    ) -> HealthChecker:
        """`on_news` is called for each new finding."""
        return HealthCheckerActor(
            subdomain, standing, self.subdomains, self.agents, self.events, self.clock, on_news
        )

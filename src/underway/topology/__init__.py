"""The roles that take a Topology to its Engines."""

from underway.topology.interface import Accepted, LiveEngine
from underway.topology.module import SUBDOMAIN_ROLES, TopologyModule, run_subdomain_role
from underway.topology.placing import demand
from underway.topology.rollout import next_step
from underway.topology.situation import Rollout

__all__ = [
    "SUBDOMAIN_ROLES",
    "Accepted",
    "LiveEngine",
    "Rollout",
    "TopologyModule",
    "demand",
    "next_step",
    "run_subdomain_role",
]

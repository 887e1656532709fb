"""This package holds the roles that turn a Topology into Subdomains and Engines."""

from underway.masters.topology.commands import Accepted
from underway.masters.topology.datasets import dataset_wait, engines_of, held_for_data
from underway.masters.topology.drains import CORDONS_S
from underway.masters.topology.interface import LiveEngine, Outlook
from underway.masters.topology.module import SUBDOMAIN_ROLES, TopologyModule, run_subdomain_role
from underway.masters.topology.placing import demand
from underway.masters.topology.rollout import next_step
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spares import size_of_copy
from underway.masters.topology.specs import blocked, is_stopped_by, new_record, subdomain_specs, why_blocked
from underway.masters.topology.steering import steered
from underway.masters.topology.teardown import teardown_step
from underway.masters.topology.waits import root_cause

__all__ = [
    "CORDONS_S",
    "SUBDOMAIN_ROLES",
    "Accepted",
    "LiveEngine",
    "Outlook",
    "Rollout",
    "TopologyModule",
    "blocked",
    "dataset_wait",
    "demand",
    "engines_of",
    "held_for_data",
    "is_stopped_by",
    "new_record",
    "next_step",
    "root_cause",
    "run_subdomain_role",
    "size_of_copy",
    "steered",
    "subdomain_specs",
    "teardown_step",
    "why_blocked",
]

"""The roles that take a Topology to its Engines."""

from underway.topology.interface import Accepted, LiveEngine
from underway.topology.module import TopologyModule
from underway.topology.placing import demand
from underway.topology.rollout import next_step
from underway.topology.situation import Rollout

__all__ = ["Accepted", "LiveEngine", "Rollout", "TopologyModule", "demand", "next_step"]

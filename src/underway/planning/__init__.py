"""Rehearses a change: the operators' own decisions, against engines and nodes that do as they are told."""

from underway.planning.estate import plan_topology
from underway.planning.plan import Exposure, Plan, Step, Stop
from underway.planning.release import plan_release

__all__ = ["Exposure", "Plan", "Step", "Stop", "plan_release", "plan_topology"]

"""This package plans a change: it runs the operators' own decisions on simulated engines and nodes."""

from underway.cli.planning.inventory import plan_topology
from underway.cli.planning.plan import Exposure, Plan, Step
from underway.cli.planning.release import plan_release

__all__ = ["Exposure", "Plan", "Step", "plan_release", "plan_topology"]

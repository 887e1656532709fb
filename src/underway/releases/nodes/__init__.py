"""This package is the agent's side of a release's OS and Kubernetes phases.

It upgrades one node at a time, through a Plan.
"""

from underway.releases.nodes.module import NodeUpgrades, start_node_upgrades

__all__ = ["NodeUpgrades", "start_node_upgrades"]

"""Wires the parts, and hands each call to one of them."""

from underway.core import Clock, Refused, Supervisor
from underway.kube import KubeModule
from underway.link.upgrades import NodeCall


class NodeUpgrades:
    async def perform(self, call: NodeCall) -> object:
        raise Refused(f"this agent cannot carry out {type(call).__name__}")


async def start_node_upgrades(cluster: KubeModule, services: Supervisor, clock: Clock) -> NodeUpgrades:
    return NodeUpgrades()

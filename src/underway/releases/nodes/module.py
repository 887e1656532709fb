"""This module wires the parts of node upgrades, and hands each call to one of them."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from underway.clusters.link.upgrades import (
    AdmitNode,
    DropPlans,
    FetchImage,
    LookAtNodes,
    MarkNode,
    NodeCall,
    ReturnNode,
)
from underway.core import Clock, Refused, Supervisor, Unavailable, time_limit
from underway.core.kube import NODE, Conflict, KubeModule, OwnPod
from underway.releases.nodes.impl.fetching import Fetcher
from underway.releases.nodes.impl.maintenance import NodeMaintenance
from underway.releases.nodes.impl.nodes import Nodes
from underway.releases.nodes.impl.observer import Observer
from underway.releases.nodes.impl.survey import Surveyor

_CALL_S = 4.5
_TRIES = 12

T = TypeVar("T")


class NodeUpgrades:
    def __init__(self, observer: Observer, maintenance: NodeMaintenance, fetcher: Fetcher) -> None:
        self._observer = observer
        self._maintenance = maintenance
        self._fetcher = fetcher
        self._turn = asyncio.Lock()

    async def perform(self, call: NodeCall) -> object:
        """Carry out one call at a time, so that two nodes are never marked at once."""
        async with time_limit(_CALL_S, f"the API server has not answered in {_CALL_S} s"), self._turn:
            return await _past_conflicts(lambda: self._carry_out(call))

    async def wind_down(self) -> str:
        """Take one step towards leaving nothing behind, and return what is still awaited."""
        async with self._turn:
            return await _past_conflicts(self._give_all_back)

    async def _give_all_back(self) -> str:
        for node in (await self._observer.look()).nodes:
            if node.stage == "Upgrading" and not node.between_tries:
                return f"node {node.name} is being upgraded: {node.detail}"
            if node.stage:
                await self._maintenance.give_back(node.name)
        await self._carry_out(DropPlans())
        return ""

    async def _carry_out(self, call: NodeCall) -> object:
        match call:
            case LookAtNodes():
                return await self._observer.look()
            case FetchImage():
                return await self._fetcher.fetch(call.image)
            case AdmitNode():
                return await self._maintenance.admit(call.node, call.work)
            case MarkNode():
                return await self._maintenance.mark(call.node, call.work)
            case ReturnNode():
                await self._maintenance.give_back(call.node)
            case DropPlans():
                await self._maintenance.drop_plans()
                await self._fetcher.remove_leftovers()
        return None


async def _past_conflicts(step: Callable[[], Awaitable[T]]) -> T:
    """Repeat a step that meets a conflict, since the kubelet and the controllers write to the Node too."""
    for _ in range(_TRIES - 1):
        with contextlib.suppress(Conflict):
            return await step()
    return await step()


async def start_node_upgrades(
    cluster: KubeModule, services: Supervisor, own: OwnPod, clock: Clock
) -> NodeUpgrades:
    # The engines' roles have a store of Nodes under the plain name, with fewer fields.
    nodes = Nodes(await cluster.store_everywhere(services, NODE), cluster.kube)
    services.start("leftover cordons", nodes.lift_own_cordons)
    fetcher = Fetcher(cluster.kube, own, clock)
    services.start("forgotten fetches", fetcher.remove_forgotten)
    surveyor = Surveyor(cluster.everywhere, cluster.kube.namespace, clock)
    observer = Observer(nodes, surveyor, cluster.everywhere, clock)
    maintenance = NodeMaintenance(nodes, surveyor, observer, cluster.kube, cluster.everywhere)
    upgrades = NodeUpgrades(observer, maintenance, fetcher)
    services.start("boots", partial(_judge_boots, nodes, upgrades))
    return upgrades


async def _judge_boots(nodes: Nodes, upgrades: NodeUpgrades) -> None:
    """Judge an admitted node at each boot, without being asked.

    Between two reboots of the API server's node, the masters may not get round to asking.
    """
    async for _ in nodes.boots():
        with contextlib.suppress(Refused, Unavailable):
            await upgrades.perform(LookAtNodes())

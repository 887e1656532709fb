"""The agent uses this module to work out what its cluster has room for."""

import asyncio
from collections.abc import Iterable

from underway.api import Kind, Object, Part, names
from underway.clusters.link import NodeOffer, Offer
from underway.clusters.placement.pods import Amounts, Workload, added, amounts, pod_requests, tidy
from underway.core.kube import CLAIM, NODE, Claim, KubeModule, Node

_ENGINE_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "engine"}
_OBJECTS_PER_TURN = 100


class _PodSpec(Workload, frozen=True, kw_only=True):
    node_name: str = ""


class _Phase(Part, frozen=True, kw_only=True):
    phase: str = ""


class Pod(Object, frozen=True, kw_only=True):
    """Every pod of the cluster is listed, so only what takes room is read."""

    spec: _PodSpec
    status: _Phase = _Phase()


_POD = Kind("v1", "Pod", "pods", Pod)


async def make_offer(cluster: KubeModule) -> Offer:
    """Read the cluster afresh: offers are seldom asked for, and a cache of every pod would be large."""
    nodes = await cluster.kube.list(NODE)
    pods = await cluster.everywhere.list(_POD)
    return await offer_of(nodes, pods, await cluster.kube.list(CLAIM, _ENGINE_LABELS))


async def offer_of(nodes: Iterable[Node], pods: Iterable[Pod], claims: Iterable[Claim]) -> Offer:
    """Compute the offer, and let other tasks run often, since a switchover shares the event loop."""
    taken: dict[str, Amounts] = {}
    for count, pod in enumerate(pods):
        if (node_name := pod.spec.node_name) and pod.status.phase not in ("Succeeded", "Failed"):
            taken[node_name] = added(taken.get(node_name, {}), pod_requests(pod.spec))
        if count % _OBJECTS_PER_TURN == 0:
            await asyncio.sleep(0)
    offered = []
    for count, node in enumerate(nodes):
        offered.append(_node_offer(node, taken.get(node.name, {})))
        if count % _OBJECTS_PER_TURN == 0:
            await asyncio.sleep(0)
    volumes = (claim.name for claim in claims if claim.status.phase == "Bound" and not claim.deleting)
    return Offer(nodes=tuple(offered), volumes=tuple(volumes))


def _node_offer(node: Node, taken: Amounts) -> NodeOffer:
    allocatable = amounts(node.status.allocatable)
    return NodeOffer(
        name=node.name,
        labels=node.metadata.labels,
        free={name: max(0.0, tidy(whole - taken.get(name, 0))) for name, whole in allocatable.items()},
        closed=_closed(node),
        taints=tuple(sorted(set(map(str, node.repelling_taints)))),
    )


def _closed(node: Node) -> str:
    if node.spec.unschedulable:
        return "cordoned"
    if node.deleting:
        return "being deleted"
    return "" if node.ready else "not ready"

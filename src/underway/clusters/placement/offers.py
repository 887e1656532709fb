"""The agent uses this module to work out what its cluster has room for."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace

from underway.api import GROUP, names
from underway.clusters.link.messages import NodeOffer, Offer
from underway.clusters.placement.pods import Amounts, Workload, added, amounts, pod_requests, tidy
from underway.core.kube import CLAIM, NODE, POD, Claim, KubeModule, Node, SlimPod

PLACEHOLDER_LABEL = f"{GROUP}/placeholder-for"
"""This label names the engine in whose place a pod waits for a node."""

_ENGINE_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "engine"}
_OBJECTS_PER_TURN = 100


class _PodSpec(Workload, frozen=True, kw_only=True):
    node_name: str = ""


class Pod(SlimPod, frozen=True, kw_only=True):
    """Every pod of the cluster is listed, so only what takes room is read."""

    spec: _PodSpec


async def make_offer(cluster: KubeModule) -> Offer:
    """Read the cluster afresh: offers are seldom asked for, and a cache of every pod would be large."""
    nodes = await cluster.kube.list(NODE)
    pods = await cluster.everywhere.list(POD.read_as(Pod))
    offer = await offer_of(nodes, pods, await cluster.kube.list(CLAIM, _ENGINE_LABELS))
    ours = (pod for pod in pods if pod.metadata.namespace == cluster.kube.namespace)
    placeholders = (pod for pod in ours if PLACEHOLDER_LABEL in pod.metadata.labels and not pod.ended)
    held = {
        pod.metadata.labels[PLACEHOLDER_LABEL]: pod.spec.node_name for pod in placeholders if not pod.deleting
    }
    return replace(offer, held={engine: node for engine, node in held.items() if node})


async def offer_of(nodes: Iterable[Node], pods: Iterable[Pod], claims: Iterable[Claim]) -> Offer:
    """Compute the offer, and let other tasks run often, since a switchover shares the event loop."""
    taken: dict[str, Amounts] = {}
    for count, pod in enumerate(pods):
        if (node_name := pod.spec.node_name) and not pod.ended:
            taken[node_name] = added(taken.get(node_name, {}), pod_requests(pod.spec))
        if count % _OBJECTS_PER_TURN == 0:
            await asyncio.sleep(0)
    offered = []
    for count, node in enumerate(nodes):
        offered.append(_node_offer(node, taken.get(node.name, {})))
        if count % _OBJECTS_PER_TURN == 0:
            await asyncio.sleep(0)
    volumes = (claim.name for claim in claims if claim.status.phase == "Bound" and not claim.deleting)
    return Offer(nodes=tuple(offered), volumes=tuple(volumes), takes_spares=True)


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
    return node.leaving or ("" if node.ready else "not ready")

"""This module takes routers and ingress pods off a node that will not be drained, before any reboot."""

from collections.abc import Sequence
from dataclasses import dataclass

from underway.api import names
from underway.core.kube import DEPLOYMENT, POD, Kube, Node, Pod

_COMPONENTS = "router", "ingress"


@dataclass(frozen=True)
class Leaving:
    message: str
    delete: Pod | None = None


def next_to_leave(node: str, pods: Sequence[Pod], replaceable: bool) -> Leaving | None:
    """Return the next step in moving the pods of one kind off the node.

    `replaceable` says whether a second such pod could run on another node.
    """
    here = [pod for pod in pods if pod.spec.node_name == node and not pod.ended]
    others = [pod for pod in pods if pod.spec.node_name != node and not pod.ended and not pod.deleting]
    served_elsewhere = any(pod.ready for pod in others)
    if not here or not (served_elsewhere or replaceable):
        return None
    if going := next((pod for pod in here if pod.deleting), None):
        return Leaving(f"pod {going.name} is leaving it")
    first = min(here, key=lambda pod: (pod.ready, pod.name))
    # Where all are on this node, none comes up elsewhere before one has gone. The rest serve meanwhile.
    if served_elsewhere or (len(here) > 1 and not others):
        return Leaving(f"pod {first.name} is leaving it", delete=first)
    return Leaving(f"pod {first.name} stays until another of its kind is Ready on another node")


async def move_routers(kube: Kube, node: str, nodes: Sequence[Node]) -> str:
    """Take one step in moving routers and ingress pods off the node, and return what is still awaited."""
    room = any(each.takes_pods for each in nodes if each.name != node)
    messages = []
    for component in _COMPONENTS:
        labels = {names.COMPONENT_LABEL: component}
        single = any(each.spec.replicas == 1 for each in await kube.list(DEPLOYMENT, labels))
        if step := next_to_leave(node, await kube.list(POD, labels), room and not single):
            messages.append(step.message)
            if step.delete:
                await kube.delete(POD, step.delete)
    return "; ".join(messages)

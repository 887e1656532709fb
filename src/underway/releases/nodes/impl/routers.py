"""This module takes routers and ingress pods off a node that will not be drained, before any reboot."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from underway.api import PodSettings, Unparsed, names
from underway.core.kube import DEPLOYMENT, POD, Kube, Node, Pod

_COMPONENTS = "router", "ingress"
_WHOLE = DEPLOYMENT.read_as(Unparsed)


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
    return Leaving(f"pod {first.name} stays until another pod of its Deployment is Ready on another node")


async def move_routers(kube: Kube, node: str, nodes: Sequence[Node]) -> str:
    """Take one step in moving routers and ingress pods off the node, and return what is still awaited."""
    messages = []
    for component in _COMPONENTS:
        labels = {names.COMPONENT_LABEL: component}
        others, deployments = [each for each in nodes if each.name != node], await kube.list(_WHOLE, labels)
        replaceable = all(_could_run_on(others, each) for each in deployments)
        if step := next_to_leave(node, await kube.list(POD, labels), replaceable):
            messages.append(step.message)
            if step.delete:
                await kube.delete(POD, step.delete)
    return "; ".join(messages)


def _could_run_on(nodes: Sequence[Node], deployment: Unparsed) -> bool:
    """Tell whether the Deployment has a second pod, and one of the nodes would take it."""
    pod = msgspec.convert(deployment.spec["template"]["spec"], PodSettings)
    return deployment.spec.get("replicas") != 1 and any(each.takes(pod) for each in nodes)

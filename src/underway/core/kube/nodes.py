"""This module declares a Node twice: in full for a single read, and in a slim form for the caches."""

from msgspec import field

from underway.api import Kind, Object, Part, PodSettings, Toleration
from underway.core.kube.conditions import Cause, true_condition

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"

_ETCD_LABEL = "node-role.kubernetes.io/etcd"
_AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler"
_AUTOSCALER_NOTICE_S = 90.0
"""Cluster Autoscaler gives an eviction up after two minutes."""
_TERMINATION_TAINTS = (
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
)
_REMOVAL_TAINTS = _AUTOSCALER_TAINT, "karpenter.sh/disrupt", *_TERMINATION_TAINTS
"""A taint whose key begins with one of these announces that its node is about to go."""
_SHUTDOWN = "node is shutting down"


class Taint(Part, frozen=True, kw_only=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


def tolerates(toleration: Toleration, taint: str) -> bool:
    """Judge a taint of the form `key=value:Effect` as the scheduler does.

    A taint that is given by its key alone is left to the scheduler.
    """
    pair, _, effect = taint.partition(":")
    key, _, value = pair.partition("=")
    if toleration.key and toleration.key != key:
        return False
    if not effect:
        return True
    any_value = toleration.operator == "Exists"
    return (toleration.effect or effect) == effect and (any_value or (toleration.value or "") == value)


class NodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeCondition(Cause, frozen=True, kw_only=True):
    last_transition_time: str | None = None


class SlimNodeStatus(Part, frozen=True, kw_only=True):
    conditions: tuple[NodeCondition, ...] = ()


class SlimNode(Object, frozen=True, kw_only=True):
    spec: NodeSpec = NodeSpec()
    status: SlimNodeStatus = SlimNodeStatus()

    @property
    def repelling_taints(self) -> list[Taint]:
        return [taint for taint in self.spec.taints if taint.effect != "PreferNoSchedule"]

    @property
    def shutting_down(self) -> bool:
        """This tells whether the kubelet is ending the pods, which it does without deleting them."""
        return any(each.type == "Ready" and _SHUTDOWN in each.message for each in self.status.conditions)

    @property
    def leaving(self) -> str:
        """This says why the node's pods are about to be evicted, and is empty if they are not."""
        if self.spec.unschedulable:
            return "cordoned"
        if self.deleting:
            return "being deleted"
        if any(taint.key.startswith(_REMOVAL_TAINTS) for taint in self.repelling_taints):
            return "about to be removed"
        return "shutting down" if self.shutting_down else ""

    @property
    def notice_s(self) -> float | None:
        """Whoever empties the node waits no longer than this for a budget, where that is known."""
        keys = [taint.key for taint in self.repelling_taints]
        if self.shutting_down or any(key.startswith(_TERMINATION_TAINTS) for key in keys):
            return 0
        return _AUTOSCALER_NOTICE_S if _AUTOSCALER_TAINT in keys else None


class NodeInfo(Part, frozen=True, kw_only=True):
    boot_id: str = field(name="bootID", default="")
    kubelet_version: str = ""
    os_image: str = ""
    kernel_version: str = ""

    @property
    def system(self) -> str:
        """This is all that a Node shows of the OS that it runs."""
        return f"{self.os_image} ({self.kernel_version})"


class NodeStatus(SlimNodeStatus, frozen=True, kw_only=True):
    allocatable: dict[str, str | float] = {}
    node_info: NodeInfo = NodeInfo()


class Node(SlimNode, frozen=True, kw_only=True):
    status: NodeStatus = NodeStatus()

    @property
    def control_plane(self) -> bool:
        """A node with only etcd counts too, since it must be upgraded before the workers."""
        return CONTROL_PLANE_LABEL in self.metadata.labels or _ETCD_LABEL in self.metadata.labels

    @property
    def ready(self) -> bool:
        return true_condition(self.status.conditions, "Ready") is not None

    def takes(self, pod: PodSettings) -> bool:
        """Tell whether the node is open to a pod with that selector and those tolerations."""
        taints, tolerations = map(str, self.repelling_taints), pod.tolerations or ()
        tolerated = all(any(tolerates(each, taint) for each in tolerations) for taint in taints)
        selected = (pod.node_selector or {}).items() <= self.metadata.labels.items()
        return self.ready and not self.leaving and tolerated and selected


NODE = Kind("v1", "Node", "nodes", Node, namespaced=False)
SLIM_NODE = NODE.read_as(SlimNode)

"""This module declares a Node twice: in full for a single read, and in a slim form for the caches."""

from msgspec import field

from underway.api import Kind, Object, Part
from underway.core.kube.conditions import Cause, true_condition

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"


class SlimNodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False


class SlimNode(Object, frozen=True, kw_only=True):
    spec: SlimNodeSpec = SlimNodeSpec()


class Taint(Part, frozen=True, kw_only=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class NodeSpec(SlimNodeSpec, frozen=True, kw_only=True):
    taints: tuple[Taint, ...] = ()


class NodeInfo(Part, frozen=True, kw_only=True):
    boot_id: str = field(name="bootID", default="")
    kubelet_version: str = ""
    os_image: str = ""
    kernel_version: str = ""

    @property
    def system(self) -> str:
        """This is all that a Node shows of the OS that it runs."""
        return f"{self.os_image} ({self.kernel_version})"


class NodeCondition(Cause, frozen=True, kw_only=True):
    last_transition_time: str | None = None


class NodeStatus(Part, frozen=True, kw_only=True):
    allocatable: dict[str, str | float] = {}
    conditions: tuple[NodeCondition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(Object, frozen=True, kw_only=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def control_plane(self) -> bool:
        return CONTROL_PLANE_LABEL in self.metadata.labels

    @property
    def ready(self) -> bool:
        return true_condition(self.status.conditions, "Ready") is not None

    @property
    def repelling_taints(self) -> list[Taint]:
        return [taint for taint in self.spec.taints if taint.effect != "PreferNoSchedule"]

    @property
    def takes_pods(self) -> bool:
        return self.ready and not self.spec.unschedulable and not self.repelling_taints


NODE = Kind("v1", "Node", "nodes", Node, namespaced=False)
SLIM_NODE = Kind("v1", "Node", "nodes", SlimNode, namespaced=False)

"""Nodes, Jobs and pods, with the fields that tell how an upgrade goes."""

from msgspec import field

from underway.api import Kind, Object, Part
from underway.core.kube import PULL_FAILURES, Cause, ContainerState, true_condition

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"


class Taint(Part, frozen=True, kw_only=True):
    effect: str = ""


class NodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeInfo(Part, frozen=True, kw_only=True):
    boot_id: str = field(name="bootID", default="")
    kubelet_version: str = ""
    os_image: str = ""
    kernel_version: str = ""

    @property
    def system(self) -> str:
        """All that a Node shows of the OS that it runs."""
        return f"{self.os_image} ({self.kernel_version})"


class NodeStatus(Part, frozen=True, kw_only=True):
    conditions: tuple[Cause, ...] = ()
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
    def takes_pods(self) -> bool:
        repels = any(taint.effect != "PreferNoSchedule" for taint in self.spec.taints)
        return self.ready and not self.spec.unschedulable and not repels


class JobStatus(Part, frozen=True, kw_only=True):
    conditions: tuple[Cause, ...] = ()
    failed: int = 0


class Job(Object, frozen=True, kw_only=True):
    status: JobStatus = JobStatus()

    @property
    def complete(self) -> bool:
        return true_condition(self.status.conditions, "Complete") is not None

    @property
    def failure(self) -> Cause | None:
        """`Failed` comes only once its pods have ended, which on a dead node they never do."""
        return true_condition(self.status.conditions, "Failed", "FailureTarget")


class ContainerStatus(Part, frozen=True, kw_only=True):
    name: str = ""
    state: ContainerState = ContainerState()


class PodSpec(Part, frozen=True, kw_only=True):
    node_name: str = ""


class PodStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    message: str = ""
    conditions: tuple[Cause, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def ready(self) -> bool:
        return not self.deleting and true_condition(self.status.conditions, "Ready") is not None

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def pull_failure(self) -> str:
        waits = (each.state.waiting for each in self.containers if each.state.waiting)
        return next((wait.message or wait.reason for wait in waits if wait.reason in PULL_FAILURES), "")

    @property
    def unplaced(self) -> str:
        """Why the scheduler has no node for it."""
        refusals = (
            each for each in self.status.conditions if (each.type, each.status) == ("PodScheduled", "False")
        )
        return next((each.message or each.reason for each in refusals), "")


JOB = Kind("batch/v1", "Job", "jobs", Job)
NODE = Kind("v1", "Node", "nodes", Node, namespaced=False)
POD = Kind("v1", "Pod", "pods", Pod)

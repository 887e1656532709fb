"""This module declares a pod, and interprets its status."""

from msgspec import field

from underway.api import Kind, Object, Part
from underway.core.kube.conditions import Cause, true_condition

_PULL_FAILURES = "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"


class Exit(Cause, frozen=True, kw_only=True):
    exit_code: int = 0


class ContainerState(Part, frozen=True, kw_only=True):
    running: Part | None = None
    waiting: Cause | None = None
    terminated: Exit | None = None


class ContainerStatus(Part, frozen=True, kw_only=True):
    name: str = ""
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0


class PodStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    message: str = ""
    pod_ip: str | None = field(name="podIP", default=None)
    conditions: tuple[Cause, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Container(Part, frozen=True, kw_only=True):
    image: str = ""
    image_pull_policy: str = "IfNotPresent"


class PodSpec(Part, frozen=True, kw_only=True):
    node_name: str | None = None
    service_account_name: str = "default"
    containers: tuple[Container, ...] = ()


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def overdue(self, now: str) -> bool:
        """Tell whether the kubelet should have ended the pod by the timestamp `now`."""
        due = self.metadata.deletion_timestamp
        return due is not None and due < now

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
    def exit(self) -> Exit | None:
        """This is how the pod's container has ended. The pod of a Job has only one."""
        return next(filter(None, (each.state.terminated for each in self.status.container_statuses)), None)

    @property
    def pull_failure(self) -> Cause | None:
        waits = (each.state.waiting for each in self.containers)
        return next((wait for wait in waits if wait and wait.reason in _PULL_FAILURES), None)

    @property
    def unscheduled(self) -> str:
        """This is the scheduler's reason for having no node for the pod, or else is empty."""
        for each in self.status.conditions:
            if (each.type, each.status) == ("PodScheduled", "False"):
                return each.message or each.reason or "it fits on no node"
        return ""


POD = Kind("v1", "Pod", "pods", Pod)

"""This module declares a pod, interprets its status, and fetches the end of its log."""

import asyncio
import contextlib

import msgspec
from msgspec import field

from underway.api import Kind, Object, Part, names
from underway.core.errors import Refused, Unavailable
from underway.core.kube.conditions import Cause, true_condition
from underway.core.kube.interface import Kube

_PULL_FAILURES = "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"
_LOG_S = 1.5


class Exit(Cause, frozen=True, kw_only=True):
    exit_code: int = 0
    finished_at: str | None = None


class ContainerState(Part, frozen=True, kw_only=True):
    running: Part | None = None
    waiting: Cause | None = None
    terminated: Exit | None = None


class ContainerStatus(Part, frozen=True, kw_only=True):
    name: str = ""
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0

    @property
    def last_exit(self) -> Exit | None:
        return self.state.terminated or self.last_state.terminated

    @property
    def pull_failure(self) -> Cause | None:
        return wait if (wait := self.state.waiting) and wait.reason in _PULL_FAILURES else None


class SlimPodStatus(Part, frozen=True, kw_only=True):
    phase: str = ""


class PodStatus(SlimPodStatus, frozen=True, kw_only=True):
    message: str = ""
    pod_ip: str | None = field(name="podIP", default=None)
    conditions: tuple[Cause, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Ids(Part, frozen=True, kw_only=True):
    run_as_user: int | None = None
    run_as_group: int | None = None
    fs_group: int | None = None


class Container(Part, frozen=True, kw_only=True):
    name: str = ""
    image: str = ""
    image_pull_policy: str = "IfNotPresent"
    security_context: Ids = Ids()


class NamedSecret(Part, frozen=True, kw_only=True):
    name: str = ""


class NamedVolume(Part, frozen=True, kw_only=True):
    name: str = ""


class PodSpec(Part, frozen=True, kw_only=True):
    node_name: str | None = None
    service_account_name: str = "default"
    containers: tuple[Container, ...] = ()
    security_context: Ids = Ids()
    image_pull_secrets: tuple[NamedSecret, ...] = ()
    volumes: tuple[NamedVolume, ...] = ()


class SlimPod(Object, frozen=True, kw_only=True):
    """A reader that lists every pod of a cluster starts from this type, and adds only what it needs."""

    status: SlimPodStatus = SlimPodStatus()

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


class Pod(SlimPod, frozen=True, kw_only=True):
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
    def node_silent(self) -> bool:
        """The agent has marked the pod as not ready, because its node does not answer."""
        return any(each.reason == names.NODE_SILENT for each in self.status.conditions)

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    def container(self, name: str) -> Container | None:
        return next((each for each in self.spec.containers if each.name == name), None)

    def status_of(self, container: str) -> ContainerStatus:
        """Find a container's status by its name, since a webhook may have put others before it."""
        return next((each for each in self.containers if each.name == container), ContainerStatus())

    def exit_of(self, container: str) -> Exit | None:
        return self.status_of(container).state.terminated

    def ids_of(self, container: str) -> dict[str, int]:
        """Return the user and groups that the pod's spec names for the container."""
        own = (self.container(container) or Container()).security_context
        return {**msgspec.to_builtins(self.spec.security_context), **msgspec.to_builtins(own)}

    @property
    def pull_failure(self) -> Cause | None:
        return next(filter(None, (each.pull_failure for each in self.containers)), None)

    @property
    def unscheduled(self) -> str:
        """This is the scheduler's reason for having no node for the pod, or else is empty."""
        for each in self.status.conditions:
            if (each.type, each.status) == ("PodScheduled", "False"):
                return each.message or each.reason or "it fits on no node"
        return ""


POD = Kind("v1", "Pod", "pods", Pod)


async def log_for_verdict(everywhere: Kube, pod: Pod, container: str) -> str:
    """Return the end of a container's log, or nothing if that cannot be had soon.

    A node that is down gives no log, and a verdict must not wait for it.
    """
    with contextlib.suppress(Refused, Unavailable, TimeoutError):
        async with asyncio.timeout(_LOG_S):
            return await everywhere.log_tail(pod.full_name, container)
    return ""

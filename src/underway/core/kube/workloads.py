"""This module declares Jobs, Deployments and the other kinds that own pods."""

from datetime import datetime

from underway.api import Kind, Object, Part
from underway.core.kube.conditions import Cause, true_condition
from underway.core.kube.interface import Kube
from underway.core.kube.pods import POD, Pod, PodSpec

JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
"""Kubernetes puts this label on the pods of a Job."""


class JobSpec(Part, frozen=True, kw_only=True):
    suspend: bool = False


class JobStatus(Part, frozen=True, kw_only=True):
    active: int = 0
    terminating: int = 0
    failed: int = 0
    conditions: tuple[Cause, ...] = ()
    completion_time: datetime | None = None


class Job(Object, frozen=True, kw_only=True):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    def holds(self, *types: str) -> Cause | None:
        return true_condition(self.status.conditions, *types)

    @property
    def complete(self) -> bool:
        return self.holds("Complete") is not None

    @property
    def finished(self) -> bool:
        return self.holds("Complete", "Failed") is not None

    @property
    def failure(self) -> Cause | None:
        """`FailureTarget` counts too: `Failed` waits for the pods to end, which a dead node's never do."""
        return self.holds("Failed", "FailureTarget")


class PodTemplate(Part, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()


class RollingUpdate(Part, frozen=True, kw_only=True):
    partition: int = 0


class UpdateStrategy(Part, frozen=True, kw_only=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class WorkloadSpec(Part, frozen=True, kw_only=True):
    replicas: int = 1
    template: PodTemplate = PodTemplate()
    update_strategy: UpdateStrategy = UpdateStrategy()


class WorkloadStatus(Part, frozen=True, kw_only=True):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    desired_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0
    conditions: tuple[Cause, ...] = ()


class Workload(Object, frozen=True, kw_only=True):
    """A Deployment, a DaemonSet and a StatefulSet all have this form."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()


JOB = Kind("batch/v1", "Job", "jobs", Job)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", Workload)


async def pods_of(kube: Kube, job: Job) -> tuple[Pod, ...]:
    """Return the Job's pods, oldest first.

    They are found by its UID, since an earlier Job may have had the same name and labels.
    """
    pods = await kube.list(POD, {JOB_UID_LABEL: job.metadata.uid})
    return tuple(sorted(pods, key=lambda pod: pod.metadata.creation_timestamp or ""))

"""What the executors read. A spec stays as it was written, so that a fault in it can be put into status."""

from dataclasses import replace
from typing import Any

from underway.api import Kind, Object, Part
from underway.core.kube import Cause, true_condition
from underway.releases import controllers
from underway.releases.controllers.helm_charts import HelmChartStatus
from underway.releases.controllers.plans import PlanStatus


class Plan(Object, frozen=True, kw_only=True):
    spec: dict[str, Any] = {}
    status: PlanStatus = PlanStatus()


class HelmChart(Object, frozen=True, kw_only=True):
    spec: dict[str, Any] = {}
    status: HelmChartStatus = HelmChartStatus()

    def __repr__(self) -> str:
        return f"HelmChart({self.name})"


class JobSpec(Part, frozen=True, kw_only=True):
    suspend: bool = False


class JobStatus(Part, frozen=True, kw_only=True):
    active: int = 0
    terminating: int = 0
    conditions: tuple[Cause, ...] = ()


class Job(Object, frozen=True, kw_only=True):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    def holds(self, type_: str) -> Cause | None:
        return true_condition(self.status.conditions, type_)

    @property
    def finished(self) -> bool:
        return bool(self.holds("Complete") or self.holds("Failed"))


def _as(kind: Kind[Object], type_: type[Object]) -> Kind[Any]:
    return replace(kind, type=type_)


PLAN: Kind[Plan] = _as(controllers.PLAN, Plan)
HELM_CHART: Kind[HelmChart] = _as(controllers.HELM_CHART, HelmChart)
JOB = Kind("batch/v1", "Job", "jobs", Job)
SECRET_METADATA = Kind("v1", "Secret", "secrets", Object)

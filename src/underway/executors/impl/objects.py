"""This module defines the objects that the executors read.

A spec stays as it was written, so that a fault in it can be put into the status.
"""

from dataclasses import replace
from typing import Any

from underway.api import Kind, Object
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


def _as(kind: Kind[Object], type_: type[Object]) -> Kind[Any]:
    return replace(kind, type=type_)


PLAN: Kind[Plan] = _as(controllers.PLAN, Plan)
HELM_CHART: Kind[HelmChart] = _as(controllers.HELM_CHART, HelmChart)
SECRET_METADATA = Kind("v1", "Secret", "secrets", Object)

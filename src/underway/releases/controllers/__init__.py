"""This package has the resources of System Upgrade Controller and Helm Controller.

It also finds out who serves those resources in a cluster.
"""

from underway.releases.controllers.coverage import read_chart_spec, read_spec
from underway.releases.controllers.discovery import EXECUTORS, Installed, PlanHome, find_controllers
from underway.releases.controllers.helm_charts import (
    HELM_CHART,
    HELM_CHART_CONFIG,
    UNMANAGED,
    HelmChart,
    HelmChartConfig,
    HelmChartSpec,
    HelmChartStatus,
    is_made_by_us,
    owner_notice,
    owning_chart,
    release_namespace,
)
from underway.releases.controllers.plans import (
    NODE_LABEL,
    OPTED_OUT,
    PLAN,
    PLAN_LABEL,
    Drain,
    Plan,
    PlanSpec,
    PlanStatus,
    done_label,
    job_labels,
    plan_hash,
    plan_version,
)

__all__ = [
    "EXECUTORS",
    "HELM_CHART",
    "HELM_CHART_CONFIG",
    "NODE_LABEL",
    "OPTED_OUT",
    "PLAN",
    "PLAN_LABEL",
    "UNMANAGED",
    "Drain",
    "HelmChart",
    "HelmChartConfig",
    "HelmChartSpec",
    "HelmChartStatus",
    "Installed",
    "Plan",
    "PlanHome",
    "PlanSpec",
    "PlanStatus",
    "done_label",
    "find_controllers",
    "is_made_by_us",
    "job_labels",
    "owner_notice",
    "owning_chart",
    "plan_hash",
    "plan_version",
    "read_chart_spec",
    "read_spec",
    "release_namespace",
]

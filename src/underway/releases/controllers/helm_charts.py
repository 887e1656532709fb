"""This module defines Helm Controller's HelmChart and HelmChartConfig, with the fields that we use."""

from typing import Any

from msgspec import field

from underway.api import Kind, Metadata, Object, Part
from underway.core.kube import Cause

_API_VERSION = "helm.cattle.io/v1"

UNMANAGED = "helmcharts.helm.cattle.io/unmanaged"
"""No controller acts on a HelmChart with this annotation."""


class ValuesSecret(Part, frozen=True, kw_only=True):
    name: str = ""
    keys: tuple[str, ...] = ()
    ignore_updates: bool = False


class SecretName(Part, frozen=True, kw_only=True):
    name: str = ""


class HelmChartSpec(Part, frozen=True, kw_only=True):
    chart: str = ""
    repo: str = ""
    version: str = ""
    chart_content: str = ""
    target_namespace: str = ""
    failure_policy: str = ""
    back_off_limit: int | None = None
    plain_http: bool = field(name="plainHTTP", default=False)
    auth_secret: SecretName = SecretName()
    docker_registry_secret: SecretName = SecretName()
    repo_ca: str = field(name="repoCA", default="")
    values_content: str = ""
    values: dict[str, Any] | None = None
    values_secrets: tuple[ValuesSecret, ...] = ()
    set: dict[str, int | str] = {}
    driver: str = ""


class HelmChartStatus(Part, frozen=True, kw_only=True):
    job_name: str = ""
    conditions: tuple[Cause, ...] = ()


class Writer(Part, frozen=True, kw_only=True):
    manager: str = ""
    fields: dict[str, dict[str, Any]] = field(name="fieldsV1", default={})


class WrittenMetadata(Metadata, frozen=True, kw_only=True):
    managed_fields: tuple[Writer, ...] = ()


class HelmChart(Object, frozen=True, kw_only=True):
    metadata: WrittenMetadata
    spec: HelmChartSpec = HelmChartSpec()
    status: HelmChartStatus = HelmChartStatus()

    def __repr__(self) -> str:
        return f"HelmChart({self.name})"


class HelmChartConfigSpec(Part, frozen=True, kw_only=True):
    failure_policy: str = ""
    values_content: str = ""
    values: dict[str, Any] | None = None
    values_secrets: tuple[ValuesSecret, ...] = ()


class HelmChartConfig(Object, frozen=True, kw_only=True):
    spec: HelmChartConfigSpec = HelmChartConfigSpec()


HELM_CHART = Kind(_API_VERSION, "HelmChart", "helmcharts", HelmChart)
HELM_CHART_CONFIG = Kind(_API_VERSION, "HelmChartConfig", "helmchartconfigs", HelmChartConfig)

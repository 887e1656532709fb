"""This module defines Helm Controller's HelmChart and HelmChartConfig, and says whose a HelmChart is.

The types have only the fields that we use.
"""

from typing import Any

from msgspec import field

from underway.api import Kind, Metadata, Object, Part
from underway.core.kube import Cause, Kube, list_if_known

_OUR_MANAGER = "underway"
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


def release_namespace(chart: HelmChart) -> str:
    return chart.spec.target_namespace or chart.metadata.namespace


def is_made_by_us(chart: HelmChart) -> bool:
    """Return whether an agent has created the HelmChart, and nobody has adopted it since.

    To set its version back is no adoption.
    """
    specs = [(each.manager, each.fields.get("f:spec", {}).keys()) for each in chart.metadata.managed_fields]
    # The API server notes the spec itself, as ".", for whoever has created the object.
    created = any(manager == _OUR_MANAGER and "." in fields for manager, fields in specs)
    return created and all(manager == _OUR_MANAGER or fields <= {"f:version"} for manager, fields in specs)


async def owning_chart(everywhere: Kube, release: str, namespace: str) -> HelmChart | None:
    """Find the HelmChart that owns a Helm release. Its controller undoes what others do to the release."""
    owners = (
        each
        for each in await list_if_known(everywhere, HELM_CHART)
        if (each.name, release_namespace(each)) == (release, namespace)
        and UNMANAGED not in each.metadata.annotations
    )
    return next(owners, None)


def owner_notice(chart: HelmChart) -> tuple[str, str]:
    """Return what such an owner means for people, and the command with which they make changes instead."""
    place = chart.metadata.namespace
    message = (
        f"HelmChart {place}/{chart.name} owns the Helm release {chart.name}, "
        "so its controller undoes any upgrade, rollback or uninstall by Helm"
    )
    return message, f"kubectl edit helmchart {chart.name} -n {place}"

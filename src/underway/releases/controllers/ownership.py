"""This module finds the HelmChart that owns a Helm release.

The HelmChart's controller undoes whatever anyone else does to that release.
"""

from collections.abc import Sequence

from underway.core.kube import Kube, NotFound
from underway.releases.controllers.helm_charts import HELM_CHART, UNMANAGED, HelmChart

_OUR_MANAGER = "underway"


async def list_helm_charts(everywhere: Kube) -> Sequence[HelmChart]:
    try:
        return await everywhere.list(HELM_CHART)
    except NotFound:
        return ()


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
    owners = (
        each
        for each in await list_helm_charts(everywhere)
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

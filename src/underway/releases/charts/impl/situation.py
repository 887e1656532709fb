"""This module describes what a cluster has of one chart, and whether it can be upgraded from there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec

from underway.api import GROUP, ChartTarget, Part
from underway.core import Refused
from underway.releases.charts.impl.releases import HelmRelease
from underway.releases.charts.impl.values import named_keys, unmet
from underway.releases.controllers import (
    UNMANAGED,
    HelmChart,
    HelmChartConfig,
    Installed,
    read_chart_spec,
    release_namespace,
)
from underway.releases.manifests import version_key

_BASELINE_ANNOTATION = f"{GROUP}/chart-upgrade"
_ADDON = "k3s.cattle.io/v1, Kind=Addon"
HOME = "kube-system"
"""We create our HelmCharts in this namespace. Only there may the agent write Secrets."""


@dataclass(frozen=True)
class Situation:
    target: ChartTarget
    release: HelmRelease
    chart: HelmChart | None
    config: HelmChartConfig | None
    namesakes: Sequence[HelmChart] = ()
    """These are the HelmCharts with the chart's name, in all namespaces."""
    spent: HelmChart | None = None
    """We have made this HelmChart, and have yet to let it go. It is neither `chart` nor a namesake."""


class Baseline(Part, frozen=True, kw_only=True):
    """A baseline is noted on a HelmChart along with the change, so that any process can judge the result."""

    version: str
    attempt: str
    began: Annotated[datetime, msgspec.Meta(tz=True)]
    """This is wall-clock time, because the deadlines must outlast the process."""
    revision: int
    """The Helm release had this revision before the change."""
    job: str = ""
    """This is the UID of the Job that was there before the change."""
    rerun: bool = False
    """This is set if the spec was right already, so that only the removal of that Job brings a new one."""
    done: bool = False

    def annotation(self) -> dict[str, str]:
        return {_BASELINE_ANNOTATION: msgspec.json.encode(self).decode()}


def baseline_of(chart: HelmChart | None) -> Baseline | None:
    if chart is None:
        return None
    try:
        return msgspec.json.decode(chart.metadata.annotations[_BASELINE_ANNOTATION], type=Baseline)
    except (KeyError, msgspec.DecodeError):
        return None


def home_of(chart: HelmChart | None) -> str:
    return chart.metadata.namespace if chart else HOME


def addon_of(chart: HelmChart) -> str:
    """Return the name of the Addon by which k3s or RKE2 applies the HelmChart, or "" if there is none."""
    notes = chart.metadata.annotations
    owned = notes.get("objectset.rio.cattle.io/owner-gvk") == _ADDON
    return notes.get("objectset.rio.cattle.io/owner-name", "") if owned else ""


def difference(release: HelmRelease, target: ChartTarget) -> str:
    """Return how the Helm release differs from the manifest, or an empty string if it does not."""
    if not release.deployed_at(target.version):
        state = "" if release.status == "deployed" else f"{release.status} "
        return f"it is {state}at {release.version}, and the manifest has {target.version}"
    lacking = unmet(target.values, release.values)
    return f"it has other values for {named_keys(lacking)}" if lacking else ""


def owner(namesakes: Sequence[HelmChart], namespace: str | None) -> HelmChart | None:
    """Return the HelmChart that owns the release in that namespace."""
    owners = [each for each in namesakes if namespace in (None, release_namespace(each))]
    if len(owners) > 1 and namespace:
        raise Refused(
            f"the HelmCharts {' and '.join(each.full_name for each in owners)} claim the same release; "
            "keep one"
        )
    for each in owners:
        if each.spec.driver == "configmap":
            raise Refused(
                f"HelmChart {each.full_name} keeps its release in ConfigMaps, which is not supported"
            )
    return next(iter(owners), None)


def obstacle(situation: Situation, installed: Installed) -> str:
    """Return why the upgrade must not begin, or an empty string if it may."""
    target, release, chart, config = situation.target, situation.release, situation.chart, situation.config
    if release.status != "deployed":
        patience = "" if release.status == "failed" else "; make sure that no helm is at work on it"
        return f"{release} is {release.status}{patience}. {release.remedy(owned=chart is not None)}"
    if not re.match(r"v?[0-9]+\.[0-9]+\.[0-9]", target.version):
        return f"Helm takes version {target.version} for a range; give all three numbers in the manifest"
    present, wanted = version_key(release.version), version_key(target.version)
    if present is not None and wanted is not None and wanted < present:
        return f"{release} is at {release.version}, so {target.version} would be a downgrade"
    if not installed.serves_charts:
        return (
            "the cluster has no Helm Controller; install it, or set `releases.executors` in Underway's chart"
        )
    if chart and chart.metadata.namespace != HOME and not installed.helm_controller:
        return f"HelmChart {chart.full_name} needs Helm Controller, since the executors serve only {HOME}"
    if chart and chart.deleting:
        return f"HelmChart {chart.full_name} is being deleted"
    if chart and (addon := addon_of(chart)):
        return (
            f"HelmChart {chart.full_name} comes from the Addon {addon}, a file in a server's manifests "
            "folder, which would take the version back at the next restart; change the version in that file, "
            "or remove the file and apply the HelmChart with kubectl"
        )
    if chart and UNMANAGED in chart.metadata.annotations:
        return f"no controller acts on HelmChart {chart.full_name}; remove its annotation {UNMANAGED}"
    for other in () if chart else situation.namesakes:
        if other.metadata.namespace == HOME:
            return (
                f"{release} needs a HelmChart, but {other.full_name} is that of the release in "
                f"{release_namespace(other)}; create one in another namespace"
            )
    return cancelled_abort(config)


def cancelled_abort(config: HelmChartConfig | None) -> str:
    if config and (policy := config.spec.failure_policy) not in ("", "abort"):
        return (
            f"HelmChartConfig {config.full_name} has failurePolicy "
            f"{policy}, which cancels `abort`; set it to abort (left out, it is reinstall, which uninstalls)"
        )
    return ""


def executors_objection(chart: HelmChart, written: dict[str, Any]) -> str:
    try:
        read_chart_spec(written)
    except Refused as error:
        return f"HelmChart {chart.full_name}: {error}; change that, or install Helm Controller"
    return ""

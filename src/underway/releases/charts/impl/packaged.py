"""This module decides which HelmCharts are the distribution's own, and whether Helm is done with each."""

import re
from urllib.parse import unquote

from underway.clusters.link import Outcome
from underway.core import Refused
from underway.releases.charts.impl.archives import version_inside
from underway.releases.charts.impl.jobs import HelmJob
from underway.releases.charts.impl.releases import HelmRelease
from underway.releases.charts.impl.situation import HOME
from underway.releases.controllers import UNMANAGED, HelmChart

_ADDON = "k3s.cattle.io/v1, Kind=Addon"
_SERVED_BY_K3S = "https://%{KUBERNETES_API}%/static/charts/"
_VERSION_IN_URL = re.compile(r"-(v?\d+\.\d+\.\d+[^/]*)\.tgz\Z")


def is_packaged(chart: HelmChart) -> bool:
    """Return whether the HelmChart is the distribution's own.

    Users' files in the manifests folder become Addons too, so to be owned by an Addon is not enough.
    """
    notes = chart.metadata.annotations
    if chart.metadata.namespace != HOME or chart.deleting or UNMANAGED in notes:
        return False
    of_addon = notes.get("objectset.rio.cattle.io/owner-gvk") == _ADDON
    of_rke2 = chart.name.startswith("rke2-") and "helm.cattle.io/chart-url" in notes
    named = "objectset.rio.cattle.io/owner-name" in notes
    return of_addon and named and (of_rke2 or chart.spec.chart.startswith(_SERVED_BY_K3S))


def packaged_version(chart: HelmChart) -> str:
    spec = chart.spec
    if spec.chart_content:
        try:
            return version_inside(spec.chart_content)
        except Refused as error:
            raise Refused(f"cannot read its chartContent: {error}") from None
    if in_url := _VERSION_IN_URL.search(unquote(spec.chart)):
        return in_url[1]
    if not spec.version:
        raise Refused("its HelmChart names no version")
    return spec.version


def judge_packaged(version: str, release: HelmRelease | None, job: HelmJob | None) -> Outcome:
    if release and release.status == "failed":
        return Outcome("Failed", f"{release} is failed at {release.version}")
    if job and not job.deleting and (failure := job.holds("Failed")):
        return Outcome("Failed", f"{job} failed ({failure.reason})")
    if not release:
        return Outcome("InProgress", "it is not installed yet")
    if not release.deployed_at(version):
        return Outcome(
            "InProgress", f"it is {release.status} at {release.version}, and is to be at {version}"
        )
    if job and (job.deleting or not job.complete):
        return Outcome("InProgress", f"{job} has not finished")
    return Outcome("Succeeded")

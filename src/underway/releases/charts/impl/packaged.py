"""This module watches the distribution upgrade its packaged components, and changes nothing."""

import asyncio
import io
import re
import tarfile
from collections.abc import Sequence
from urllib.parse import unquote

import yaml

from underway.clusters.link.upgrades import Outcome
from underway.core import Clock, Refused
from underway.core.kube import Kube
from underway.releases.charts.impl.jobs import HelmJob
from underway.releases.charts.impl.reader import Reader, helms_error
from underway.releases.charts.impl.releases import HelmRelease, unpack
from underway.releases.charts.impl.situation import HOME, addon_of
from underway.releases.charts.impl.workloads import unready
from underway.releases.controllers import UNMANAGED, HelmChart, release_namespace

_QUIET_S = 10.0
"""Nothing says that the distribution has rewritten its HelmCharts, so they must stand still this long."""
_LONGEST_GAP_S = 60.0
_MAX_CHART_YAML = 65536
_SERVED_BY_K3S = "https://%{KUBERNETES_API}%/static/charts/"
_VERSION_IN_URL = re.compile(r"-(v?\d+\.\d+\.\d+[^/]*)\.tgz\Z")


class PackagedChartWatcher:
    def __init__(self, everywhere: Kube, clock: Clock) -> None:
        self._read = Reader(everywhere)
        self._clock = clock
        # A new process only waits the quiet time again.
        self._seen: dict[str, int] = {}
        self._seen_first = self._seen_last = 0.0

    async def look(self) -> Outcome:
        charts = list(filter(_is_packaged, await self._read.charts()))
        if not charts:
            return Outcome("Skipped", "the cluster has no packaged components")
        quiet_s = self._quiet_s(charts)
        waits, releases = [], []
        for chart in charts:
            outcome, release = await self._judge(chart)
            releases += [release] if release else []
            # Before the quiet time is over, a failure may be an old one that the distribution is about to
            # replace.
            if outcome.state == "Failed" and quiet_s >= _QUIET_S:
                return Outcome("Failed", f"{chart.name}: {outcome.message}", outcome.log)
            if outcome.state != "Succeeded":
                waits.append(f"{chart.name}: {outcome.message}")
        if not waits:
            # The workloads are read only now, or those from before a Job's end could pass for its result.
            workloads = await self._read.workloads()
            waits = [lack for release in releases for lack in unready(workloads, release)]
        if waits:
            return Outcome("InProgress", "; ".join(waits[:3]))
        if quiet_s < _QUIET_S:
            return Outcome("InProgress", "waiting to see whether the distribution changes any more of them")
        return Outcome("Succeeded", f"packaged components that are up to date and available: {len(charts)}")

    def _quiet_s(self, charts: Sequence[HelmChart]) -> float:
        now, seen = self._clock.now(), {each.metadata.uid: each.metadata.generation for each in charts}
        if seen != self._seen or now - self._seen_last > _LONGEST_GAP_S:
            self._seen, self._seen_first = seen, now
        self._seen_last = now
        return now - self._seen_first

    async def _judge(self, chart: HelmChart) -> tuple[Outcome, HelmRelease | None]:
        revisions, job = await self._read.revisions(chart.name), await self._read.job(chart)
        try:
            version = await asyncio.to_thread(_packaged_version, chart)
            release = await self._read.release(revisions, chart.name, release_namespace(chart))
        except Refused as error:
            return Outcome("Failed", str(error)), None
        outcome = _judge_packaged(version, release, job)
        if outcome.state != "Failed":
            return outcome, release
        values = [release.values] if release else []
        config = await self._read.config(chart.metadata.namespace, chart.name)
        values += await self._read.stated(chart, config)
        log = await self._read.log(await self._read.pods(job), values) if job else ""
        log = log or (helms_error(release, values) if release else "")
        return Outcome("Failed", outcome.message, log), release


def _is_packaged(chart: HelmChart) -> bool:
    """Return whether the HelmChart is the distribution's own.

    Users' files in the manifests folder become Addons too, so to be owned by an Addon is not enough.
    """
    notes = chart.metadata.annotations
    if chart.metadata.namespace != HOME or chart.deleting or UNMANAGED in notes:
        return False
    of_rke2 = chart.name.startswith("rke2-") and "helm.cattle.io/chart-url" in notes
    return bool(addon_of(chart)) and (of_rke2 or chart.spec.chart.startswith(_SERVED_BY_K3S))


def _packaged_version(chart: HelmChart) -> str:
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


def version_inside(chart_content: str) -> str:
    """Return the version of the chart itself, not of a chart that it bundles."""
    try:
        with tarfile.open(fileobj=io.BytesIO(unpack(chart_content)), mode="r:") as archive:
            for member in archive:
                if member.isfile() and member.name.split("/")[1:] == ["Chart.yaml"]:
                    file = archive.extractfile(member)
                    assert file
                    # This loader leaves 1.10 as text.
                    return str(yaml.load(file.read(_MAX_CHART_YAML), yaml.BaseLoader)["version"])
    except (tarfile.TarError, yaml.YAMLError, RecursionError, KeyError, TypeError):
        pass
    raise Refused("it is no chart with a version in its Chart.yaml")


def _judge_packaged(version: str, release: HelmRelease | None, job: HelmJob | None) -> Outcome:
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

"""This module watches the distribution upgrade its packaged components, and changes nothing."""

import asyncio
from collections.abc import Sequence

from underway.clusters.link import Outcome
from underway.core import Clock, Refused
from underway.core.kube import Kube
from underway.releases.charts.impl.packaged import is_packaged, judge_packaged, packaged_version
from underway.releases.charts.impl.reader import Reader, helms_error
from underway.releases.charts.impl.releases import HelmRelease
from underway.releases.charts.impl.workloads import unready
from underway.releases.controllers import HelmChart, release_namespace

_QUIET_S = 10.0
"""Nothing says that the distribution has rewritten its HelmCharts, so they must stand still this long."""
_LONGEST_GAP_S = 60.0


class PackagedChartWatcher:
    def __init__(self, everywhere: Kube, clock: Clock) -> None:
        self._read = Reader(everywhere)
        self._clock = clock
        # A new process only waits the quiet time again.
        self._seen: dict[str, int] = {}
        self._seen_first = self._seen_last = 0.0

    async def look(self) -> Outcome:
        charts = list(filter(is_packaged, await self._read.charts()))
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
            version = await asyncio.to_thread(packaged_version, chart)
            release = await self._read.release(revisions, chart.name, release_namespace(chart))
        except Refused as error:
            return Outcome("Failed", str(error)), None
        outcome = judge_packaged(version, release, job)
        if outcome.state != "Failed":
            return outcome, release
        values = [release.values] if release else []
        values += await self._read.stated(
            chart, await self._read.config(chart.metadata.namespace, chart.name)
        )
        log = await self._read.log(await self._read.pods(job), values) if job else ""
        log = log or (helms_error(release, values) if release else "")
        return Outcome("Failed", outcome.message, log), release

"""This module asks the clusters from time to time whether they still match the last applied Release."""

from underway.api import ChartTarget, Finding, Release, Run
from underway.clusters.link.upgrades import CheckChart, Outcome
from underway.core import Clock, Refused, Unavailable
from underway.releases.operator.findings import matching
from underway.releases.operator.impl.inventory import Inventory
from underway.releases.operator.impl.pins import Pins
from underway.releases.operator.work import chart_for

AUDIT_S = 20.0


class Auditor:
    def __init__(self, inventory: Inventory, pins: Pins, clock: Clock) -> None:
        self._inventory = inventory
        self._pins = pins
        self._clock = clock
        self._last: tuple[tuple[str, str], float, Finding | None] | None = None

    async def finding(self, release: Release, run: Run) -> Finding | None:
        """Return whether the clusters match the Release, or None if the copy of its manifest is gone."""
        key = release.metadata.uid, run.attempt
        if not self._last or self._last[0] != key or self._clock.now() - self._last[1] >= AUDIT_S:
            self._last = key, self._clock.now(), await self._audit(release, run)
        return self._last[2]

    async def _audit(self, release: Release, run: Run) -> Finding | None:
        if (target := await self._pins.read(release, run.digest)) is None:
            return None
        checks: dict[tuple[str, str], Outcome | None] = {}
        for cluster in (each.name for each in run.clusters if each.name in self._inventory.clusters()):
            for chart in target.charts:
                outcome = checks[cluster, chart.chart] = await self._check(cluster, chart)
                if outcome is None:
                    break
        return matching(run, checks)

    async def _check(self, cluster: str, chart: ChartTarget) -> Outcome | None:
        try:
            return await self._inventory.agents.ask(cluster, CheckChart(chart_for(cluster, chart)), Outcome)
        except (Refused, Unavailable):
            return None

"""Carries out the release-operator's calls about charts."""

from underway.core import Clock, Unavailable
from underway.kube import KubeModule
from underway.link.upgrades import ChartCall, Outcome


class ChartUpgrades:
    async def perform(self, call: ChartCall) -> Outcome:
        raise Unavailable("charts cannot be upgraded yet")


def start_chart_upgrades(cluster: KubeModule, clock: Clock) -> ChartUpgrades:
    return ChartUpgrades()

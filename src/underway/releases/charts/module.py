"""This module carries out the release-operator's calls about charts, and lets go of leftover HelmCharts."""

import asyncio
import logging

from underway.clusters.link.upgrades import ChartCall, CheckChart, LookAtPackaged, Outcome, UpgradeChart
from underway.core import Clock, Refused, Unavailable, time_limit
from underway.core.kube import KubeModule
from underway.releases.charts.impl.packaged import PackagedChartWatcher
from underway.releases.charts.impl.upgrader import Upgrader

_CALL_S = 4.5
_SWEEP_S = 60.0
_AGAIN_S = 5.0


class ChartUpgrades:
    def __init__(self, cluster: KubeModule, clock: Clock) -> None:
        self._upgrader = Upgrader(cluster.everywhere, clock)
        self._packaged_watcher = PackagedChartWatcher(cluster.everywhere, clock)
        self._writing = asyncio.Lock()

    async def perform(self, call: ChartCall, may_begin: bool = True) -> Outcome:
        """Carry out a call, or raise `Refused` or `Unavailable`.

        Any call may be repeated, or cut short at any point.
        """
        async with time_limit(_CALL_S, f"the API server did not tell of the charts within {_CALL_S} s"):
            match call:
                case CheckChart():
                    return await self._upgrader.check(call.target)
                case UpgradeChart():
                    async with self._writing:
                        return await self._upgrader.upgrade(call.target, call.attempt, may_begin)
                case LookAtPackaged():
                    return await self._packaged_watcher.look()

    async def wind_down(self) -> str:
        """Take one step towards leaving nothing behind, and return what is still awaited."""
        async with self._writing:
            return await self._upgrader.sweep(awaited=False)

    async def sweep_forever(self) -> None:
        """Keep letting go of HelmCharts that an earlier version left, or the masters no longer ask about."""
        while True:
            try:
                async with self._writing:
                    left = await self._upgrader.sweep(awaited=True)
            except (Refused, Unavailable) as error:
                # During its own upgrade, an agent may start before its rights have been granted.
                logging.getLogger("chart-upgrades").warning("cannot let go of HelmCharts yet: %s", error)
                left = str(error)
            await asyncio.sleep(_AGAIN_S if left else _SWEEP_S)

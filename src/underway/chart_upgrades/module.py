"""Carries out the release-operator's calls about charts."""

import asyncio

from underway.chart_upgrades.impl.onlooker import Onlooker
from underway.chart_upgrades.impl.upgrader import Upgrader
from underway.core import Clock, Unavailable
from underway.kube import KubeModule
from underway.link.upgrades import ChartCall, CheckChart, LookAtPackaged, Outcome, UpgradeChart

_CALL_S = 4.5


class ChartUpgrades:
    def __init__(self, upgrader: Upgrader, onlooker: Onlooker) -> None:
        self._upgrader = upgrader
        self._onlooker = onlooker
        self._writing = asyncio.Lock()

    async def perform(self, call: ChartCall) -> Outcome:
        """Any call may be repeated, or cut short at any point. Raises `Refused` or `Unavailable`."""
        try:
            async with asyncio.timeout(_CALL_S):
                match call:
                    case CheckChart():
                        return await self._upgrader.check(call.target)
                    case UpgradeChart():
                        async with self._writing:
                            return await self._upgrader.upgrade(call.target, call.attempt)
                    case LookAtPackaged():
                        return await self._onlooker.look()
        except TimeoutError:
            raise Unavailable(f"the API server did not tell of the charts within {_CALL_S} s") from None


def start_chart_upgrades(cluster: KubeModule, clock: Clock) -> ChartUpgrades:
    return ChartUpgrades(Upgrader(cluster.everywhere, clock), Onlooker(cluster.everywhere, clock))

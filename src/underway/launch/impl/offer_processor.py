"""Launches what matches in one round's offers, and declines the rest."""

import asyncio
from collections.abc import Iterable

from underway.core import Clock
from underway.launch.impl.launcher import Hold, Launcher
from underway.launch.impl.offer_collector import Answers
from underway.launch.matching import Match, Round, match
from underway.launch.stock import Stock

_SLICE_S = 0.001


class OfferProcessor:
    """It lets other tasks run after each slice of work, since a switchover shares the event loop."""

    def __init__(self, answers: Answers, clock: Clock) -> None:
        self._answers = answers
        self._stock = Stock()
        self._round = Round(stock=self._stock, absent=answers.absent, volumes=answers.volumes)
        self._clock = clock
        self._resumed = clock.now()

    async def take_stock(self, holds: Iterable[Hold]) -> None:
        for cluster, offer in self._answers.offers.items():
            for _ in self._stock.add(cluster, offer):
                await self._pause()
        for hold in holds:
            self._stock.deduct(hold.cluster, hold.node, hold.requests)
            await self._pause()

    async def prepare(self, launcher: Launcher) -> bool:
        """The slow part of serving it. Returns whether its needs are still those that were prepared for."""
        needs = launcher.needs
        await self._pause()
        for constraint in needs.constraints if needs else ():
            for _ in self._stock.sift(constraint):
                await self._pause()
        return launcher.needs is needs

    def serve(self, launcher: Launcher) -> None:
        launcher.rank()
        if (launch := launcher.launch()) is None:
            return
        found = match(launch, self._round)
        if isinstance(found, Match):
            launcher.matched(launch, found)
            if found.node:
                self._stock.deduct(found.home.cluster, found.node, launch.needs.requests)
        else:
            launcher.refused(found)

    async def _pause(self) -> None:
        if self._clock.now() - self._resumed >= _SLICE_S:
            await asyncio.sleep(0)
            self._resumed = self._clock.now()

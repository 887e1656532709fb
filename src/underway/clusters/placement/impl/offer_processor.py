"""This module launches what matches in one round's offers, and declines the rest."""

import asyncio
import math
from collections.abc import Iterable
from itertools import chain

from underway.clusters.placement.impl.launcher import Hold, Launcher
from underway.clusters.placement.impl.offer_collector import Answers
from underway.clusters.placement.matching import Match, Round, match
from underway.clusters.placement.stock import Stock
from underway.core import Clock

_SLICE_S = 0.001


class OfferProcessor:
    """The processor lets other tasks run after each slice of work: a switchover shares the event loop."""

    def __init__(self, answers: Answers, clock: Clock) -> None:
        self._catalogue = answers.catalogue
        self._stock = Stock(answers.catalogue, answers.offers)
        self._round = Round(
            catalogue=self._catalogue, stock=self._stock, absent=answers.absent, volumes=answers.volumes
        )
        self._clock = clock
        self._resumed = -math.inf

    async def deduct(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            await self._pause()
            self._stock.deduct(hold.cluster, hold.node, hold.requests)

    async def prepare(self, launcher: Launcher) -> bool:
        """Do the slow part of serving the launcher. Return whether its needs have stayed the same."""
        needs = launcher.needs
        await self._pause()
        if needs:
            for _ in chain(
                *map(self._catalogue.sift, needs.constraints), *map(self._catalogue.index, needs.selector)
            ):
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

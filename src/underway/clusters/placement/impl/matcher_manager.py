"""This module runs the rounds: it decides when to collect offers, and serves the subscribers in turn."""

import asyncio
import math
from collections.abc import Callable, Iterable
from itertools import islice

from underway.clusters.placement.impl.launcher import Hold, Launcher
from underway.clusters.placement.impl.offer_collector import OfferCollector, Unplaced
from underway.clusters.placement.matching import Round
from underway.clusters.placement.refusals import Refusal
from underway.core import Backoff, Clock, Pace

MATCHING_S = 3.0
_GAP = Pace(shortest_s=0.0, longest_s=5.0, items_per_s=150)
"""The gap between rounds grows with the placed engines: an agent lists all their pods for each offer."""
_FEW = 20
_MAX_UNPLACED = 20
"""At most this many engines have placeholders at a time."""
_SLICE_S = 0.001


class OfferProcessor:
    """The processor launches what matches in one round's offers, and declines the rest.

    It lets other tasks run after each slice of work, since a switchover shares the event loop.
    """

    def __init__(self, offers: Round, clock: Clock) -> None:
        self._round = offers
        self._clock = clock
        self._resumed = -math.inf

    async def deduct(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            await self._pause()
            self._round.capacity.deduct(hold.cluster, hold.node, hold.requests)

    async def prepare(self, launcher: Launcher) -> bool:
        """Do the slow part of serving the launcher. Return whether its needs have stayed the same."""
        needs = launcher.needs
        await self._pause()
        if needs:
            for _ in self._round.prepare(needs):
                await self._pause()
        return launcher.needs is needs

    def serve(self, launcher: Launcher) -> None:
        launcher.rank()
        if launch := launcher.launch():
            launch = self._round.named(launch)
            launcher.answered(launch, found := self._round.place(launch))
            if isinstance(found, Refusal):
                launcher.wants_node(launch, self._round.rules_for_new_node(launch))

    async def _pause(self) -> None:
        if self._clock.now() - self._resumed >= _SLICE_S:
            await asyncio.sleep(0)
            self._resumed = self._clock.now()


class MatcherManager:
    """Whoever has waited longest is served first. A launch sends its sub-domain to the back of the line."""

    def __init__(self, collector: OfferCollector, served: Callable[[Launcher], None], clock: Clock) -> None:
        self.next_round = 0.0
        self._collector = collector
        self._served = served
        self._clock = clock
        self._line: dict[Launcher, None] = {}
        self._pauses = Backoff(first_s=0.5, cap_s=10.0)
        self._hurried = False
        self._rested_at = 0.0
        self._told: Unplaced = {}
        """The clusters were asked for these placeholders in the last round."""

    def subscribe(self, launcher: Launcher) -> None:
        self._line[launcher] = None

    def unsubscribe(self, launcher: Launcher) -> bool:
        """Return whether that brings a round forward, so that a placeholder goes."""
        had_placeholder = launcher in self._line and bool(self._told)
        self._line.pop(launcher, None)
        if had_placeholder:
            self.hurry()
        return had_placeholder

    def hurry(self) -> None:
        """Have a round as soon as the gap allows. The offers of a round that is under way may be too old."""
        self._hurried = True
        self._pauses.reset()
        self.next_round = max(self._clock.now(), self._rested_at)

    def due(self) -> float | None:
        """Return when the next round is due. A last one takes away the placeholders that are not needed."""
        return max(self.next_round, self._rested_at) if self._line or self._told else None

    def _unplaced(self) -> Unplaced:
        found: Unplaced = {}
        for launcher in islice((each for each in self._line if each.unplaced), _MAX_UNPLACED):
            for cluster, engines in launcher.unplaced.items():
                found[cluster] = found.get(cluster, {}) | engines
        return found

    async def run_round(self, holds: Iterable[Hold], placed: int) -> None:
        """Collect offers, and serve the subscribers.

        `holds` are from before the offers, since a hold that ends meanwhile may be in none of the offers yet.
        """
        self._hurried, self._told = False, self._unplaced()
        processor = OfferProcessor(await self._collector.collect(self._told), self._clock)
        self._rested_at = self._clock.now() + _GAP.interval_s(placed - _FEW)
        deadline = self._clock.now() + MATCHING_S
        await processor.deduct(holds)
        line = list(self._line)
        for count, launcher in enumerate(line, 1):
            if await processor.prepare(launcher) and launcher in self._line:
                processor.serve(launcher)
                self._served(launcher)
            if self._clock.now() >= deadline and count < len(line):
                self._send_back(line[:count])
                self.hurry()
                break
        if not self._hurried:
            self.next_round = self._clock.now() + self._pauses.next_s()

    def _send_back(self, launchers: Iterable[Launcher]) -> None:
        for launcher in launchers:
            if launcher in self._line:
                self._line[launcher] = self._line.pop(launcher)

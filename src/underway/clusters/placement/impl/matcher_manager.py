"""This module decides when the clusters are asked for offers, and in which order subscribers get them."""

from collections.abc import Callable, Iterable

from underway.clusters.placement.impl.launcher import Hold, Launcher
from underway.clusters.placement.impl.offer_collector import OfferCollector
from underway.clusters.placement.impl.offer_processor import OfferProcessor
from underway.core import Backoff, Clock, Pace

MATCHING_S = 3.0
_GAP = Pace(shortest_s=0.0, longest_s=5.0, items_per_s=150)
"""The gap between rounds grows with the placed engines: an agent lists all their pods for each offer."""
_FEW = 20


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

    def subscribe(self, launcher: Launcher) -> None:
        self._line[launcher] = None

    def unsubscribe(self, launcher: Launcher) -> None:
        self._line.pop(launcher, None)

    def hurry(self) -> None:
        """Have a round as soon as the gap allows. The offers of a round that is under way may be too old."""
        self._hurried = True
        self._pauses.reset()
        self.next_round = max(self._clock.now(), self._rested_at)

    def due(self) -> float | None:
        return max(self.next_round, self._rested_at) if self._line else None

    async def run_round(self, holds: Iterable[Hold], placed: int) -> None:
        """Collect offers, and serve the subscribers.

        `holds` are from before the offers, since a hold that ends meanwhile may be in none of the offers yet.
        """
        self._hurried = False
        processor = OfferProcessor(await self._collector.collect(), self._clock)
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

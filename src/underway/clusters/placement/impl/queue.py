"""The launch queue holds the launchers, and publishes their states."""

from collections.abc import AsyncIterator

from underway.clusters.placement.impl.launcher import Launcher
from underway.clusters.placement.impl.matcher_manager import MatcherManager
from underway.clusters.placement.impl.offer_collector import OfferCollector
from underway.clusters.placement.interface import (
    ROLE,
    Advice,
    Demand,
    LaunchQueue,
    OfferSource,
    QueueEntry,
    TaskState,
)
from underway.core import Clock, Feed, Mailbox


class Queue:
    def __init__(self, collector: OfferCollector, clock: Clock) -> None:
        self._collector = collector
        self._clock = clock
        self._launchers: dict[str, Launcher] = {}
        self._published: dict[str, tuple[TaskState | None, Advice]] = {}
        self._feed = Feed(self._launchers.keys)
        self._matcher = MatcherManager(collector, self._review, clock)
        self._mailbox = Mailbox(ROLE)

    def want(self, subdomain: str, demand: Demand | None) -> Advice:
        if demand is None:
            self._withdraw(subdomain)
            return Advice()
        if (launcher := self._launchers.get(subdomain)) is None:
            launcher = self._launchers[subdomain] = Launcher(subdomain, self._collector.labels, self._clock)
        news = launcher.want(demand)
        if (home := launcher.advice.home) and not self._collector.is_open(home.cluster):
            launcher.give_up_home()
            news = True
        self._review(launcher, hurry=news)
        return launcher.advice

    def failed(self, subdomain: str, engine: str, why: str) -> None:
        if launcher := self._launchers.get(subdomain):
            launcher.failed(engine, why)
            self._review(launcher)
            self._mailbox.wake()

    def retry(self, subdomain: str) -> bool:
        if (launcher := self._launchers.get(subdomain)) is None:
            return False
        had_backoff = launcher.retry()
        self._review(launcher, hurry=True)
        return had_backoff

    def entries(self) -> list[QueueEntry]:
        found = (self._launchers[name].entry(self._matcher.next_round) for name in sorted(self._launchers))
        return [entry for entry in found if entry]

    def changes(self) -> AsyncIterator[str]:
        return self._feed.subscribe()

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    async def _turn(self) -> float | None:
        launchers, now = self._launchers.values(), self._clock.now()
        for launcher in launchers:
            if launcher.backoff_until is not None and launcher.backoff_until <= now:
                launcher.backoff_until = None
                self._review(launcher, hurry=True)
        if (due := self._matcher.due()) is not None and due <= self._clock.now():
            holds = [hold for each in launchers for hold in each.holds.values()]
            placed = sum(len(each.demand.placed) for each in launchers if each.demand)
            await self._matcher.run_round(holds, placed)
        times = self._matcher.due(), *(launcher.backoff_until for launcher in launchers)
        return min((max(0, each - self._clock.now()) for each in times if each is not None), default=None)

    def _review(self, launcher: Launcher, hurry: bool = False) -> None:
        if not launcher.subscribed:
            self._unsubscribe(launcher)
        else:
            self._matcher.subscribe(launcher)
            if hurry:
                self._matcher.hurry()
                self._mailbox.wake()
        if (task := (launcher.state, launcher.advice)) != self._published.get(launcher.subdomain):
            self._published[launcher.subdomain] = task
            self._feed.publish(launcher.subdomain)

    def _withdraw(self, subdomain: str) -> None:
        if launcher := self._launchers.pop(subdomain, None):
            self._unsubscribe(launcher)
            del self._published[subdomain]

    def _unsubscribe(self, launcher: Launcher) -> None:
        if self._matcher.unsubscribe(launcher):
            self._mailbox.wake()


def new_launch_queue(offer_source: OfferSource, clock: Clock) -> LaunchQueue:
    return Queue(OfferCollector(offer_source), clock)

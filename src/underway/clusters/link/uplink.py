"""This module is the agent's end of the link. It dials out, so the hub needs no way into the cluster."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager

from underway.clusters.link.interface import Site
from underway.clusters.link.messages import AllReported, Call, EngineReport, Repeats
from underway.core import Backoff, Refused, Unavailable
from underway.core.web import Answerer, Socket

_SHUT_OUT_S = 5.0
_ABOUT_S = 0.25
_GATHER_S = 0.05
_AT_ONCE = 50


class Uplink:
    def __init__(self, dial: Callable[[], AbstractAsyncContextManager[Socket]]) -> None:
        self._dial = dial
        self.connected = False

    async def run(self, site: Site) -> None:
        log = logging.getLogger("topology-agent")
        backoff = Backoff(first_s=0.05, cap_s=0.5)
        complaints: set[type] = set()
        while True:
            try:
                async with self._dial() as socket:
                    log.info("connected to the masters")
                    backoff.reset()
                    complaints.clear()
                    self.connected = True
                    await _attend(Answerer(socket), site)
                log.warning("the masters have left; the engines go on as they are")
            except (Unavailable, Refused) as error:
                if type(error) not in complaints:
                    log.warning("%s; trying on", error)
                complaints.add(type(error))
                await asyncio.sleep(_SHUT_OUT_S if isinstance(error, Refused) else 0)
            finally:
                self.connected = False
            await asyncio.sleep(backoff.next_s())


async def _attend(masters: Answerer, site: Site) -> None:
    async def until_disconnected(reporter: Callable[[Answerer, Site], Awaitable[None]]) -> None:
        with contextlib.suppress(Unavailable):
            await reporter(masters, site)

    async with asyncio.TaskGroup() as tasks:
        # The reporters start in this order, so that an engine cannot go unnoticed between the last two.
        reporters = _report_repeats, _report_self, _pass_on_dataset_news, _report_changes, _report_all
        running = [tasks.create_task(until_disconnected(each)) for each in reporters]
        with contextlib.suppress(Unavailable):
            await masters.serve(Call, site.perform)
        for task in running:
            task.cancel()


async def _report_self(masters: Answerer, site: Site) -> None:
    said = None
    while True:
        if (about := site.about()) != said:
            await masters.notify(said := about)
        await asyncio.sleep(_ABOUT_S)


async def _report_all(masters: Answerer, site: Site) -> None:
    engines = site.engines()
    for first in range(0, len(engines), _AT_ONCE):
        await _report_together(masters, site, engines[first : first + _AT_ONCE])
    await masters.notify(AllReported())


async def _pass_on_dataset_news(masters: Answerer, site: Site) -> None:
    async for news in site.dataset_news():
        await masters.notify(news)


async def _report_repeats(masters: Answerer, site: Site) -> None:
    while True:
        await asyncio.sleep(_GATHER_S)
        await _report_together(masters, site, site.take_repeats())


async def _report_together(masters: Answerer, site: Site, engines: Sequence[str]) -> None:
    """Send one message, since a message costs both ends more than a report in it does."""
    if together := tuple(each for each in map(site.report, engines) if isinstance(each, EngineReport)):
        await masters.notify(Repeats(together))


async def _report_changes(masters: Answerer, site: Site) -> None:
    async for engine in site.changes():
        await masters.notify(site.report(engine))

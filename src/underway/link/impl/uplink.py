"""The agent's end of the link. It dials out, so the hub needs no way into the cluster."""

import asyncio
import contextlib
import logging

from underway.core import Backoff, Unavailable
from underway.link.interface import Site
from underway.link.messages import AllReported, Call
from underway.web import Answerer, Token, dial


async def keep_linked(url: str, token: Token, site: Site) -> None:
    log = logging.getLogger("topology-agent")
    backoff = Backoff(first_s=0.05, cap_s=0.5)
    complained = False
    while True:
        try:
            async with dial(url, token) as socket:
                log.info("connected to the masters")
                backoff.reset()
                complained = False
                await _attend(Answerer(socket), site)
            log.warning("the masters have left; the engines go on as they are")
        except Unavailable as error:
            if not complained:
                log.warning("%s; trying on", error)
            complained = True
        await asyncio.sleep(backoff.next_s())


async def _attend(masters: Answerer, site: Site) -> None:
    async with asyncio.TaskGroup() as tasks:
        # In this order, so that an engine cannot go unnoticed between the two.
        duties = _pass_on_dataset_news, _report_changes, _report_all
        reporters = [tasks.create_task(duty(masters, site)) for duty in duties]
        with contextlib.suppress(Unavailable):
            await masters.serve(Call, site.perform)
        for reporter in reporters:
            reporter.cancel()


async def _report_all(masters: Answerer, site: Site) -> None:
    with contextlib.suppress(Unavailable):
        for engine in site.engines():
            await masters.notify(site.report(engine))
        await masters.notify(AllReported())


async def _pass_on_dataset_news(masters: Answerer, site: Site) -> None:
    with contextlib.suppress(Unavailable):
        async for news in site.dataset_news():
            await masters.notify(news)


async def _report_changes(masters: Answerer, site: Site) -> None:
    with contextlib.suppress(Unavailable):
        async for engine in site.changes():
            await masters.notify(site.report(engine))

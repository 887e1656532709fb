"""This module decides the order in which a new leader takes its engines over.

Opening thousands of sessions takes many seconds. So the engines are taken one in each turn of the event loop,
which keeps the loop quick, and a sub-domain in trouble passes them all.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable

from underway.api import Engine, names
from underway.core import LoopBatcher, alongside
from underway.core.kube import Store, urgent


class Intake:
    def __init__(self, engines: Store[Engine], start: Callable[[str], None]) -> None:
        """`start` is called when an engine's roles may start."""
        self._engines = engines
        self._start = start
        self._unstarted = OrderedDict.fromkeys(each.name for each in engines.all())
        self._alarms = {name: asyncio.Event() for name in self._unstarted}
        """Each engine has an entry until its stored revision has been read."""
        self._all_started = asyncio.Event()
        self._turns = LoopBatcher(per_turn=1)

    def holds_back(self, engine: str) -> bool:
        return engine in self._unstarted

    def hurry(self, engine: str) -> None:
        """Let an engine that may be in trouble go first, with the others of its sub-domain."""
        if not self._alarms:
            return
        for each in self._engines.labelled(names.SUBDOMAIN_LABEL, names.subdomain_of(engine)):
            if (alarm := self._alarms.get(each.name)) and not alarm.is_set():
                alarm.set()
                if each.name in self._unstarted:
                    self._unstarted.move_to_end(each.name, last=False)

    async def run(self, suspects: AsyncIterator[str]) -> None:
        """Start every engine. Of `suspects`, the one that comes last goes first."""
        async with alongside(self._follow(suspects)):
            while self._unstarted:
                await self._turns.turn()
                self._start(self._unstarted.popitem(last=False)[0])
            self._all_started.set()
            await asyncio.Future()

    async def reread(self, engine: str) -> Engine | None:
        """Read an Engine from the API server, for a session that has just begun."""
        if (alarm := self._alarms.get(engine)) is None:
            return await self._engines.refresh(engine)
        async with alongside(self._reread_with_the_rest(engine), _nothing_after(alarm)) as waits:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if waits[0].cancelled():
            with urgent():
                stored = await self._engines.refresh(engine)
        else:
            stored = waits[0].result()
        self._alarms.pop(engine, None)
        return stored

    async def _follow(self, suspects: AsyncIterator[str]) -> None:
        async for engine in suspects:
            self.hurry(engine)

    async def _reread_with_the_rest(self, engine: str) -> Engine | None:
        """Wait for the others, so that one list serves all. A session notices a crash even meanwhile."""
        await self._all_started.wait()
        stored = await self._engines.refresh(engine)
        await self._turns.turn()
        return stored


async def _nothing_after(event: asyncio.Event) -> None:
    await event.wait()

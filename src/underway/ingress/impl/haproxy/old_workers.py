"""This module keeps the workers that a reload has replaced, until their clients have left."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass, field

from underway.core import Unavailable
from underway.core.haproxy import DrainingPool
from underway.ingress.impl.haproxy.process import IngressProcess

_COUNT_EVERY_S = 1.0
_SOON_S = 0.02
_CONFIRM_S = 10.0

_log = logging.getLogger("ingress")


@dataclass
class _Watch:
    relaying: bool = False
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class OldWorkers:
    def __init__(self, at_most: int) -> None:
        self._pool = DrainingPool[IngressProcess]("ingress", at_most)
        self._watches: dict[IngressProcess, _Watch] = {}
        self._choosing = asyncio.Lock()

    @property
    def processes(self) -> list[IngressProcess]:
        return list(self._watches)

    @property
    def relaying(self) -> bool:
        return any(watch.relaying for watch in self._watches.values())

    async def adopt(self, process: IngressProcess, relay: bool, tasks: asyncio.TaskGroup) -> None:
        """Return once the process routes no new connection. With `relay` it routes no request either."""
        watch = self._watches[process] = _Watch()
        self._pool.add(process)
        async with watch.turn:
            tasks.create_task(self._see_out(process, watch))
            try:
                if relay:
                    await process.stand_by(True)
                    watch.relaying = True
                else:
                    await _finish(process)
            except Unavailable as error:
                _log.warning("the replaced HAProxy %d: %s", process.pid, error)
                process.finish()

    async def stop_relaying(self) -> None:
        """Make the old workers route their own requests again, for when no worker will take them."""

        async def stop(process: IngressProcess, watch: _Watch) -> None:
            async with watch.turn:
                with contextlib.suppress(Unavailable):
                    await _finish(process)
                    await process.stand_by(False)
                watch.relaying = False

        await asyncio.gather(*(stop(*each) for each in self._watches.items() if each[1].relaying))

    async def stop(self) -> None:
        await self._pool.stop()
        self._watches.clear()

    async def _see_out(self, process: IngressProcess, watch: _Watch) -> None:
        async with watch.turn:
            relaying = watch.relaying
        if relaying:
            # Connections may still wait at its own sockets, which no other process has.
            await asyncio.sleep(_COUNT_EVERY_S / 4)
        process.finish()
        clients = self._pool.clients
        # Without our connection it cannot be counted, but it still ends with its last client.
        with contextlib.suppress(Unavailable):
            while process.alive:
                async with watch.turn:
                    clients[process] = await process.count_clients()
                if not clients[process]:
                    break
                await self._end_surplus()
                await asyncio.sleep(_COUNT_EVERY_S)
        clients[process] = 0
        # Our connection would keep it from ending.
        process.control.close()
        try:
            await asyncio.wait_for(process.ended(), _CONFIRM_S)
        except TimeoutError:
            clients[process] = 1
            await self._end_surplus()
            await process.ended()
        await self._pool.remove(process)
        del self._watches[process]

    async def _end_surplus(self) -> None:
        """End one worker if there are too many.

        Only streams count in the choice, since a client whose idle connection is closed makes another.
        """
        async with self._choosing:
            busy = self._pool.crowd()
            watches = {process: self._watches[process] for process in busy}
            streams = {each: await _streams(each, watches[each], clients) for each, clients in busy.items()}
            if busy and busy.keys() <= self._pool.crowd().keys():
                process = min(busy, key=lambda each: (streams[each], busy[each]))
                self._pool.evict(process, f"there are too many, and it has only {streams[process]} streams")
                await process.ended()


async def _streams(process: IngressProcess, watch: _Watch, clients: float) -> float:
    async with watch.turn:
        try:
            return await process.streams()
        except Unavailable:
            return clients


async def _finish(process: IngressProcess) -> None:
    # Once it has stopped listening we cannot connect, so this comes first.
    if await process.info("Stopping"):
        return
    process.finish()
    deadline = time.monotonic() + _CONFIRM_S
    while not await process.info("Stopping"):
        if time.monotonic() > deadline:
            raise Unavailable("it does not stop listening")
        await asyncio.sleep(_SOON_S)

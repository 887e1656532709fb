"""The workers that a reload has replaced, which stay for the clients that they have."""

import asyncio
import contextlib
import logging
import math
import time
from dataclasses import dataclass, field

from underway.core import Unavailable
from underway.ingress.impl.haproxy.process import Process

_COUNT_EVERY_S = 1.0
_SOON_S = 0.02
_CONFIRM_S = 10.0

_log = logging.getLogger("ingress")


@dataclass
class _Watch:
    relaying: bool = False
    clients: float = math.inf
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class OldWorkers:
    def __init__(self, at_most: int) -> None:
        self._at_most = at_most
        self._watches: dict[Process, _Watch] = {}
        self._choosing = asyncio.Lock()

    @property
    def processes(self) -> list[Process]:
        return list(self._watches)

    @property
    def relaying(self) -> bool:
        return any(watch.relaying for watch in self._watches.values())

    async def adopt(self, process: Process, relay: bool, tasks: asyncio.TaskGroup) -> None:
        """Return once it routes no new connection. With `relay` it routes no request either."""
        watch = self._watches[process] = _Watch()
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
        """For when no worker will take what they pass on."""

        async def stop(process: Process, watch: _Watch) -> None:
            async with watch.turn:
                with contextlib.suppress(Unavailable):
                    await _finish(process)
                    await process.stand_by(False)
                watch.relaying = False

        await asyncio.gather(*(stop(*each) for each in self._watches.items() if each[1].relaying))

    async def stop(self) -> None:
        await asyncio.gather(*(each.stop() for each in self._watches))
        self._watches.clear()

    async def _see_out(self, process: Process, watch: _Watch) -> None:
        async with watch.turn:
            relaying = watch.relaying
        if relaying:
            # Connections may still wait at its own sockets, which no other process has.
            await asyncio.sleep(_COUNT_EVERY_S / 4)
        process.finish()
        # Without our connection it cannot be counted, but it still ends with its last client.
        with contextlib.suppress(Unavailable):
            while process.alive:
                async with watch.turn:
                    watch.clients = await process.info("CurrConns")
                if not watch.clients:
                    break
                await self._end_surplus()
                await asyncio.sleep(_COUNT_EVERY_S)
        watch.clients = 0
        process.hang_up()
        try:
            await asyncio.wait_for(process.ended(), _CONFIRM_S)
        except TimeoutError:
            watch.clients = 1
            await self._end_surplus()
            await process.ended()
        await process.stop()
        del self._watches[process]

    def _with_clients(self) -> dict[Process, _Watch]:
        # One that has not been counted yet may have no client, and must not cost another its own.
        return {
            each: watch
            for each, watch in self._watches.items()
            if each.alive and 0 < watch.clients < math.inf
        }

    async def _end_surplus(self) -> None:
        """A client whose idle connection is closed makes another, so only streams count."""
        async with self._choosing:
            if len(busy := self._with_clients()) <= self._at_most:
                return
            streams = {process: await _streams(process, watch) for process, watch in busy.items()}
            if busy.keys() <= self._with_clients().keys():
                process = min(busy, key=lambda each: (streams[each], busy[each].clients))
                _log.warning(
                    "too many old workers: ending %d, with %d streams", process.pid, streams[process]
                )
                busy[process].clients = 0
                process.kill()
                await process.ended()


async def _streams(process: Process, watch: _Watch) -> float:
    async with watch.turn:
        try:
            return await process.streams()
        except Unavailable:
            return watch.clients


async def _finish(process: Process) -> None:
    # Once it has stopped listening we cannot connect, so this comes first.
    if await process.info("Stopping"):
        return
    process.finish()
    deadline = time.monotonic() + _CONFIRM_S
    while not await process.info("Stopping"):
        if time.monotonic() > deadline:
            raise Unavailable("it does not stop listening")
        await asyncio.sleep(_SOON_S)

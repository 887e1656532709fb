"""This module keeps the workers that a reload has replaced, until their clients have left."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field

from underway.core import Unavailable
from underway.core.haproxy import DrainingPool
from underway.ingress.impl.haproxy.process import IngressProcess

_COUNT_EVERY_S = 1.0
_SOON_S = 0.02
_CONFIRM_S = 10.0


@dataclass(eq=False)
class _OldWorker:
    process: IngressProcess
    relaying: bool = False
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def stop_relaying(self) -> None:
        async with self.turn:
            with contextlib.suppress(Unavailable):
                await _finish(self.process)
                await self.process.stand_by(False)
            self.relaying = False

    async def streams(self, if_unknown: float) -> float:
        async with self.turn:
            try:
                return await self.process.streams()
            except Unavailable:
                return if_unknown


class OldWorkers(DrainingPool[_OldWorker]):
    def __init__(self, at_most: int) -> None:
        super().__init__("ingress", at_most)
        self._choosing = asyncio.Lock()

    @property
    def relaying(self) -> bool:
        return any(each.relaying for each in self.workers)

    async def adopt(self, process: IngressProcess, relay: bool, tasks: asyncio.TaskGroup) -> None:
        """Return once the process routes no new connection. With `relay` it routes no request either."""
        worker = _OldWorker(process)
        self._add(worker)
        async with worker.turn:
            tasks.create_task(self._drain(worker))
            try:
                if relay:
                    await process.stand_by(True)
                    worker.relaying = True
                else:
                    await _finish(process)
            except Unavailable as error:
                self._log.warning("the replaced HAProxy %d: %s", process.pid, error)
                process.finish()

    async def stop_relaying(self) -> None:
        """Make the old workers route their own requests again, for when no worker will take them."""
        await asyncio.gather(*(each.stop_relaying() for each in self.workers if each.relaying))

    async def _drain(self, worker: _OldWorker) -> None:
        process = worker.process
        async with worker.turn:
            relaying = worker.relaying
        if relaying:
            # Connections may still wait at its own sockets, which no other process has.
            await asyncio.sleep(_COUNT_EVERY_S / 4)
        process.finish()
        # Without our connection the process cannot be counted, but it still ends with its last client.
        with contextlib.suppress(Unavailable):
            while process.alive:
                async with worker.turn:
                    self._clients[worker] = await process.count_clients()
                if not self._clients[worker]:
                    break
                await self._end_surplus()
                await asyncio.sleep(_COUNT_EVERY_S)
        self._clients[worker] = 0
        # Our connection would keep it from ending.
        process.control.close()
        try:
            await asyncio.wait_for(process.ended(), _CONFIRM_S)
        except TimeoutError:
            self._clients[worker] = 1
            await self._end_surplus()
            await process.ended()
        await self._remove(worker)

    async def _end_surplus(self) -> None:
        """End one worker if there are too many.

        Only streams count in the choice, since a client whose idle connection is closed makes another.
        """
        async with self._choosing:
            busy = self._busy_if_too_many()
            streams = {each: await each.streams(if_unknown=clients) for each, clients in busy.items()}
            if busy and busy.keys() <= self._busy_if_too_many().keys():
                least = min(busy, key=lambda each: (streams[each], busy[each]))
                self._evict(least, f"there are too many, and it has only {streams[least]} streams")
                await least.process.ended()


async def _finish(process: IngressProcess) -> None:
    # Once the process has stopped listening we cannot connect, so this comes first.
    if await process.info("Stopping"):
        return
    process.finish()
    deadline = time.monotonic() + _CONFIRM_S
    while not await process.info("Stopping"):
        if time.monotonic() > deadline:
            raise Unavailable("it does not stop listening")
        await asyncio.sleep(_SOON_S)

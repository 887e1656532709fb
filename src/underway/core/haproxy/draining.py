"""The processes that a reload has replaced go on serving their existing clients, up to a limit."""

import asyncio
import logging
import math
from typing import Generic, TypeVar

from underway.core.haproxy.process import Process

P = TypeVar("P", bound=Process)


class DrainingPool(Generic[P]):
    def __init__(self, role: str, at_most: int) -> None:
        self.clients: dict[P, float] = {}
        """This counts each process's clients, oldest process first. An uncounted one has infinity."""
        self._at_most = at_most
        self._log = logging.getLogger(role)

    def add(self, process: P) -> None:
        self.clients[process] = math.inf

    def crowd(self) -> dict[P, float]:
        """Return the processes that have clients, if there are too many such processes.

        An uncounted process is left out, since it may have no clients.
        """
        busy = {each: count for each, count in self.clients.items() if each.alive and 0 < count < math.inf}
        return busy if len(busy) > self._at_most else {}

    def evict(self, process: P, why: str) -> None:
        self._log.warning("ending the old HAProxy %d: %s", process.pid, why)
        self.clients[process] = 0
        process.kill()

    async def remove(self, process: P) -> None:
        # Until it is gone, `stop` must still find it, but it is no longer one of the crowd.
        self.clients[process] = 0
        await process.stop()
        self.clients.pop(process, None)

    async def stop(self) -> None:
        await asyncio.gather(*(each.stop() for each in self.clients))
        self.clients.clear()

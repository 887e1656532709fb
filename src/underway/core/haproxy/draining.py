"""The workers that a reload has replaced go on serving their existing clients, up to a limit."""

import asyncio
import logging
import math
from typing import Generic, Protocol, TypeVar

from underway.core.haproxy.process import Process


class _Worker(Protocol):
    @property
    def process(self) -> Process: ...


W = TypeVar("W", bound=_Worker)


class DrainingPool(Generic[W]):
    """A subclass decides how a worker is drained, and which to end when there are too many."""

    def __init__(self, role: str, at_most: int) -> None:
        self._clients: dict[W, float] = {}
        """This counts each worker's clients, oldest worker first. An uncounted one has infinity."""
        self._at_most = at_most
        self._log = logging.getLogger(role)

    @property
    def workers(self) -> list[W]:
        return list(self._clients)

    async def stop(self) -> None:
        await asyncio.gather(*(each.process.stop() for each in self._clients))
        self._clients.clear()

    def _add(self, worker: W) -> None:
        self._clients[worker] = math.inf

    def _busy_if_too_many(self) -> dict[W, float]:
        """Return the workers that have clients, if there are too many such workers.

        An uncounted worker is left out, since it may have no clients.
        """
        busy = {
            each: count
            for each, count in self._clients.items()
            if each.process.alive and 0 < count < math.inf
        }
        return busy if len(busy) > self._at_most else {}

    def _evict(self, worker: W, why: str) -> None:
        self._log.warning("ending the old HAProxy %d: %s", worker.process.pid, why)
        self._clients[worker] = 0
        worker.process.kill()

    async def _remove(self, worker: W) -> None:
        # Until the process is gone, `stop` must still find it, but it no longer counts as busy.
        self._clients[worker] = 0
        await worker.process.stop()
        self._clients.pop(worker, None)

"""The workers that a reload has replaced, which stay for the sessions that they have."""

import asyncio
import contextlib
import logging
import math
from dataclasses import dataclass, field

from underway.core import Backoff, Unavailable
from underway.router.impl.haproxy.limits import Limits
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.haproxy.worker import Worker

_COUNT_EVERY_S = 1.0


@dataclass
class _Watch:
    clients: float = math.inf
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class OldWorkers:
    """Each has a task of its own, so that a slow one delays neither the others nor a switchover."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._log = logging.getLogger("router")
        self._watches: dict[Worker, _Watch] = {}

    @property
    def workers(self) -> list[Worker]:
        return list(self._watches)

    def outdate(self, listener: Listener) -> None:
        for worker, watch in self._watches.items():
            worker.outdate(listener)
            if worker.to_close:
                watch.woken.set()

    def adopt(self, worker: Worker, tasks: asyncio.TaskGroup) -> None:
        self._watches[worker] = _Watch()
        tasks.create_task(self._drain(worker, self._watches[worker]))

    async def stop(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in self._watches))
        self._watches.clear()

    async def _drain(self, worker: Worker, watch: _Watch) -> None:
        backoff = Backoff(first_s=0.01, cap_s=1.0)
        while worker.alive and worker.failing_s() < self._limits.deaf_s:
            watch.woken.clear()
            try:
                await worker.follow(dict.fromkeys(worker.to_close, ()))
                await worker.stop_accepting()
                watch.clients = await worker.count_clients()
            except Unavailable as error:
                self._log.warning("old worker %d: %s", worker.pid, error)
                wait_s = backoff.next_s()
            else:
                if not watch.clients:
                    break
                backoff.reset()
                wait_s = _COUNT_EVERY_S
            self._end_surplus()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait_s):
                    await watch.woken.wait()
        # Until it is gone, `stop` must still find it, but it is no longer a surplus.
        watch.clients = 0
        await worker.stop()
        del self._watches[worker]

    def _end_surplus(self) -> None:
        # One that has not been counted yet may have no client, and must not cost another its own.
        busy = [(worker, watch) for worker, watch in self._watches.items() if 0 < watch.clients < math.inf]
        if len(busy) > self._limits.old_workers:
            worker, watch = min(busy, key=lambda each: each[1].clients)
            self._log.warning("too many old workers: ending %d, with %d clients", worker.pid, watch.clients)
            watch.clients = 0
            worker.kill()
            watch.woken.set()

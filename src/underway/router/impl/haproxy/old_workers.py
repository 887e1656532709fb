"""This module keeps the workers that a reload has replaced, until their sessions end."""

import asyncio
import logging

from underway.core import Backoff, Unavailable, until_set
from underway.core.haproxy import DrainingPool, Process
from underway.router.impl.haproxy.limits import Limits
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.haproxy.worker import Worker

_COUNT_EVERY_S = 1.0


class OldWorkers:
    """Each old worker has its own task, so that a slow one delays neither the others nor a switchover."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._log = logging.getLogger("router")
        self._pool = DrainingPool[Process]("router", limits.old_workers)
        self._woken: dict[Worker, asyncio.Event] = {}

    @property
    def workers(self) -> list[Worker]:
        return list(self._woken)

    def outdate(self, listener: Listener) -> None:
        for worker, woken in self._woken.items():
            worker.outdate(listener)
            if worker.to_close:
                woken.set()

    def adopt(self, worker: Worker, tasks: asyncio.TaskGroup) -> None:
        self._woken[worker] = asyncio.Event()
        self._pool.add(worker.process)
        tasks.create_task(self._drain(worker, self._woken[worker]))

    async def stop(self) -> None:
        await self._pool.stop()
        self._woken.clear()

    async def _drain(self, worker: Worker, woken: asyncio.Event) -> None:
        backoff, process = Backoff(first_s=0.01, cap_s=1.0), worker.process
        while process.alive and worker.failing_s() < self._limits.deaf_s:
            woken.clear()
            try:
                await worker.follow(dict.fromkeys(worker.to_close, ()))
                await worker.stop_accepting()
                clients = self._pool.clients[process] = await worker.count_clients()
            except Unavailable as error:
                self._log.warning("old worker %d: %s", process.pid, error)
                wait_s = backoff.next_s()
            else:
                if not clients:
                    break
                backoff.reset()
                wait_s = _COUNT_EVERY_S
            if busy := self._pool.crowd():
                least = min(busy, key=busy.__getitem__)
                self._pool.evict(least, f"there are too many, and it has only {busy[least]} clients")
            await until_set(woken, wait_s)
        await self._pool.remove(process)
        del self._woken[worker]

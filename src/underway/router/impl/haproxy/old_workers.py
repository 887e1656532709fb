"""This module keeps the workers that a reload has replaced, until their sessions end."""

import asyncio

from underway.core import Backoff, Unavailable, until_set
from underway.core.haproxy import DrainingPool
from underway.router.impl.haproxy.worker import Worker

_COUNT_EVERY_S = 1.0


class OldWorkers(DrainingPool[Worker]):
    """Each old worker has its own task, so that a slow one delays neither the others nor a switchover."""

    def __init__(self, at_most: int, deaf_s: float) -> None:
        super().__init__("router", at_most)
        self._deaf_s = deaf_s

    def adopt(self, worker: Worker, tasks: asyncio.TaskGroup) -> None:
        self._add(worker)
        tasks.create_task(self._drain(worker))

    async def _drain(self, worker: Worker) -> None:
        backoff, process = Backoff(first_s=0.01, cap_s=1.0), worker.process
        while process.alive and process.failing_s < self._deaf_s:
            worker.outdated.clear()
            try:
                await worker.follow(dict.fromkeys(worker.to_close))
                await worker.stop_accepting()
                clients = self._clients[worker] = await process.count_clients()
            except Unavailable as error:
                self._log.warning("old worker %d: %s", process.pid, error)
                wait_s = backoff.next_s()
            else:
                if not clients:
                    break
                backoff.reset()
                wait_s = _COUNT_EVERY_S
            if busy := self._busy_if_too_many():
                least = min(busy, key=busy.__getitem__)
                self._evict(least, f"there are too many, and it has only {busy[least]} clients")
            await until_set(worker.outdated, wait_s)
        await self._remove(worker)

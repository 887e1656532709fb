"""This module keeps the workers that a change of authorities has replaced, until their sessions end."""

from collections.abc import Set

from underway.core import Unavailable
from underway.core.haproxy import DrainingPool, Process
from underway.router.impl.gateway.worker import Worker

_AT_MOST = 4


class OldWorkers:
    def __init__(self) -> None:
        self._pool = DrainingPool[Process]("gateway", _AT_MOST)
        self._workers: list[Worker] = []

    async def adopt(self, worker: Worker) -> None:
        self._workers.append(worker)
        self._pool.add(worker.process)
        try:
            await worker.stop_listening()
        except Unavailable as error:
            await self._give_up(worker, str(error))
        if len(self._workers) > _AT_MOST:
            await self._give_up(self._workers[0], "there are too many")

    async def keep_only(self, enrolments: Set[str]) -> None:
        """Close the sessions of all other peers, and end the workers that have none left."""
        for worker in list(self._workers):
            try:
                await worker.keep_only(enrolments)
                if not await worker.process.count_clients():
                    await self._end(worker)
            except Unavailable as error:
                await self._give_up(worker, str(error))

    async def stop(self) -> None:
        self._workers.clear()
        await self._pool.stop()

    async def _give_up(self, worker: Worker, why: str) -> None:
        self._pool.evict(worker.process, why)
        await self._end(worker)

    async def _end(self, worker: Worker) -> None:
        self._workers.remove(worker)
        await self._pool.remove(worker.process)

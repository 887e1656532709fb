"""This module keeps the workers that a change of authorities has replaced, until their sessions end."""

from collections.abc import Set

from underway.core import Unavailable
from underway.core.haproxy import DrainingPool
from underway.router.impl.gateway.worker import Worker

_AT_MOST = 4


class OldWorkers(DrainingPool[Worker]):
    def __init__(self) -> None:
        super().__init__("gateway", _AT_MOST)

    async def adopt(self, worker: Worker) -> None:
        self._add(worker)
        try:
            await worker.stop_listening()
        except Unavailable as error:
            await self._give_up(worker, str(error))
        if len(self.workers) > _AT_MOST:
            await self._give_up(self.workers[0], "there are too many")

    async def keep_only(self, enrolments: Set[str]) -> None:
        """Close the sessions of all other peers, and end the workers that have none left."""
        for worker in self.workers:
            try:
                await worker.keep_only(enrolments)
                if not await worker.process.count_clients():
                    await self._remove(worker)
            except Unavailable as error:
                await self._give_up(worker, str(error))

    async def _give_up(self, worker: Worker, why: str) -> None:
        self._evict(worker, why)
        await self._remove(worker)

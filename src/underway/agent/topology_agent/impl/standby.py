"""This module keeps a replica that does not lead ready to take many engines over.

With few engines it does nothing, since listing them and opening their sessions takes no time worth saving.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from underway.agent.engine import ENGINE_CACHES, Lookout
from underway.api import ENGINE, names
from underway.core import Refused, Supervisor, Unavailable, alongside
from underway.core.kube import POD, SECRET, SERVICE, KubeModule, LateStore
from underway.router import ROUTER_CACHES

GATEWAY_LABELS = {names.COMPONENT_LABEL: "gateway"}

_MANY_ENGINES = 100
_COUNT_EVERY_S = 30.0
_LOOK_ON_S = 60.0
"""After this much of a term, the leader's own probes have long reached every engine."""
_OTHER_CACHES = *ENGINE_CACHES, *ROUTER_CACHES, (SECRET, names.MANAGED_BY), (SERVICE, GATEWAY_LABELS)


class Standby:
    def __init__(self, cluster: KubeModule, lookout: Lookout) -> None:
        self._cluster = cluster
        self.lookout = lookout
        self._watches = Supervisor()
        self._looking = Supervisor()
        self._stores: list[LateStore[Any]] = []

    @contextlib.asynccontextmanager
    async def standing_by(self) -> AsyncIterator[None]:
        """Stand by for the length of the block, except while `leading`."""
        async with self._looking, self._watches:
            self._watches.start("standby", self._prepare)
            yield

    @contextlib.asynccontextmanager
    async def leading(self) -> AsyncIterator[KubeModule]:
        """Yield the cluster for one term. Its caches start from what this replica knows already."""
        try:
            await self._watches.stop_all()
            stores, self._stores = self._stores, []
            async with alongside(self._stop_looking_later()):
                yield await self._cluster.resumed(stores)
        finally:
            self._watches.start("standby", self._prepare)
            await self._looking.stop_all()

    async def _prepare(self) -> None:
        while not await self._has_many_engines():
            await asyncio.sleep(_COUNT_EVERY_S)
        keep = partial(self._cluster.late_store, self._watches)
        engines = self._cluster.late_store(self._watches, ENGINE, names.MANAGED_BY)
        pods = self._cluster.late_store(self._watches, POD, names.MANAGED_BY)
        self._stores = [engines, pods, *(keep(kind, labels) for kind, labels in _OTHER_CACHES)]
        await pods.filled.wait()
        self._looking.start("lookout", partial(self.lookout.run, engines, pods))
        await asyncio.Future()

    async def _has_many_engines(self) -> bool:
        with contextlib.suppress(Unavailable, Refused):
            return len(await self._cluster.kube.manifests(ENGINE, {}, _MANY_ENGINES)) == _MANY_ENGINES
        return False

    async def _stop_looking_later(self) -> None:
        await asyncio.sleep(_LOOK_ON_S)
        await self._looking.stop_all()

"""This module reads the Secrets that routes name as their certificates.

Each is asked for by name, since the ingress may read only those that their owners have granted. They are
polled: a watch by name would take a connection for each, and would outlive the grant.
"""

import asyncio
from collections.abc import Callable, Set

from underway.core import Refused, WorkQueue, until_set
from underway.core.kube import SECRET, Kube, Secret

_ROUND_S = 5.0
_READS_PER_S = 20


class Secrets:
    def __init__(self, everywhere: Kube, found: Callable[[str, Secret | str], None]) -> None:
        self._kube = everywhere
        self._found = found
        self._wanted: Set[str] = frozenset()
        self._known: dict[str, Secret | str] = {}
        self._doubted: set[str] = set()
        self._awaited: set[str] = set()
        self._none_awaited = asyncio.Event()
        self._queue = WorkQueue("secrets", self._read)

    async def want(self, wanted: Set[str], patience_s: float) -> bool:
        """Wait until the newly wanted Secrets have been read, and return whether there were any."""
        if wanted is self._wanted:
            return False
        for name in self._wanted - wanted:
            self._known.pop(name, None)
            self._doubted.discard(name)
        self._awaited, self._wanted = set(wanted - self._wanted), wanted
        if not self._awaited:
            return False
        self._none_awaited.clear()
        for name in self._awaited:
            self._queue.add(name)
        await until_set(self._none_awaited, patience_s)
        return True

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            while True:
                await asyncio.sleep(_ROUND_S)
                for name in list(self._known):
                    self._queue.add(name)
                    await asyncio.sleep(1 / _READS_PER_S)

    async def _read(self, name: str) -> None:
        if name not in self._wanted:
            return
        try:
            secret = await self._kube.get(SECRET, name) or "it does not exist"
        except Refused:
            secret = "the ingress may not read it; grant `get` on it to the ServiceAccount of the ingress"
        if name in self._wanted:
            self._take(name, secret)

    def _take(self, name: str, secret: Secret | str) -> None:
        known = self._known.get(name)
        # An API server that has just started refuses for a moment, and an issuer may delete and then create.
        if isinstance(secret, str) and isinstance(known, Secret) and name not in self._doubted:
            self._doubted.add(name)
            return
        self._doubted.discard(name)
        if secret != known:
            self._known[name] = secret
            self._found(name, secret)
        self._awaited.discard(name)
        if not self._awaited:
            self._none_awaited.set()

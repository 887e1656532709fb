"""Every replica follows the Secret of its certificate, so that a new one needs no restart."""

from collections.abc import AsyncIterator

from underway.core import Supervisor, Unavailable
from underway.core.kube import SECRET, KubeModule, Secret


class WatchedSecret:
    def __init__(self, cluster: KubeModule, owner: Supervisor, name: str) -> None:
        self._kube = cluster.kube
        self._name = name
        self._store = cluster.late_store(owner, SECRET, {".metadata.name": name})
        self._last: Secret | None = None

    def seen(self) -> bool:
        self._last = self._store.get(self._name) or self._last
        return self._last is not None

    def entries(self) -> dict[str, str]:
        """Return the entries as they were last seen, since a deleted Secret is about to be restored."""
        if not self.seen() or self._last is None:
            raise Unavailable(
                f"Secret {self._name} is missing; run `underway install` or `underway join` again"
            )
        return self._last.text()

    async def read(self) -> None:
        """Do not wait for the watch. An upgrade begins with the last release's rights, which allow none."""
        self._last = await self._kube.get(SECRET, self._name) or self._last

    def changes(self) -> AsyncIterator[str]:
        return self._store.changes()

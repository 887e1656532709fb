"""This module keeps a copy of a run's manifest in the cluster.

No later change of the source can then reach the run.
"""

import msgspec

from underway.api import GROUP, RELEASE, Release, Run, Target, names
from underway.core import Refused
from underway.core.kube import CONFIG_MAP, CONFIG_MAP_METADATA, Kube
from underway.releases.manifests import resolve

_KEY = "target.json"
_OWNER_LABEL = f"{GROUP}/release"


class Pins:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._last: tuple[str, Target] | None = None

    async def keep(self, release: Release, digest: str, target: Target) -> None:
        """Store the target in place of the Release's earlier copy."""
        name, labels = _name(release, digest), names.MANAGED_BY | {_OWNER_LABEL: release.metadata.uid}
        copies = await self._kube.list(CONFIG_MAP_METADATA, labels)
        if name not in [each.name for each in copies]:
            metadata = {"name": name, "labels": labels, "ownerReferences": [RELEASE.reference(release)]}
            data = {_KEY: msgspec.json.encode(target).decode()}
            await self._kube.create(CONFIG_MAP, {"metadata": metadata, "immutable": True, "data": data})
        for each in copies:
            if each.name != name:
                await self._kube.delete(CONFIG_MAP_METADATA, each)

    async def read(self, release: Release, digest: str) -> Target | None:
        name = _name(release, digest)
        if self._last is None or self._last[0] != name:
            if (copy := await self._kube.get(CONFIG_MAP, name)) is None:
                return None
            self._last = name, msgspec.json.decode(copy.data[_KEY], type=Target)
        return self._last[1]

    async def restore(self, release: Release, run: Run) -> Target | None:
        """Restore a copy that someone has deleted, if the source still has the same manifest."""
        try:
            found = await resolve(self._kube, release.spec)
        except Refused:
            return None
        if found.digest != run.digest:
            return None
        await self.keep(release, run.digest, found.target)
        return found.target


def _name(release: Release, digest: str) -> str:
    return f"underway-release-{release.metadata.uid[:8]}-{digest.removeprefix('sha256:')[:12]}"

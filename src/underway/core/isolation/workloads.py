"""This module manages the Deployments in which roles run."""

import hashlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Self

import msgspec

from underway.api import GROUP, names
from underway.core import Supervisor
from underway.core.isolation.pods import NAME_LABEL, Owner, RolePods
from underway.core.kube import DEPLOYMENT, KubeModule, Manifest, OwnPod, Store, Workload

ROLE_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "role"}
REPLICAS_ANNOTATION = f"{GROUP}/replicas"
"""This annotation holds the number of replicas that the upgrade hook scales the Deployment back to."""

_TEMPLATE_ANNOTATION = f"{GROUP}/template"
_OWNER_LABEL = f"{GROUP}/role-of"
_MAKER_LABEL = f"{GROUP}/made-by"


class RoleWorkloads:
    def __init__(self, present: Store[Workload], pods: RolePods, maker: str) -> None:
        self._present = present
        self._pods = pods
        self._maker = maker
        self._seen: set[str] = set()

    @classmethod
    async def start(cls, cluster: KubeModule, services: Supervisor, maker: str, own: OwnPod) -> Self:
        present = await cluster.store(services, DEPLOYMENT, ROLE_LABELS | {_MAKER_LABEL: maker})
        return cls(present, RolePods(maker, own), maker)

    async def changes(self) -> AsyncIterator[str]:
        """Yield each owner whose Deployments have changed."""
        owners: dict[str, str] = {}
        async for name in self._present.changes():
            if found := self._present.get(name):
                owners[name] = found.metadata.labels.get(_OWNER_LABEL, "")
            if owner := owners.get(name) if found else owners.pop(name, None):
                yield owner

    async def match(self, owner: Owner, wanted: Mapping[str, tuple[int, Sequence[str]]]) -> None:
        """Leave the owner with just the `wanted` Deployments, which maps names to replicas and arguments."""
        await self.remove(owner.name, but=wanted.keys())
        for name, (replicas, arguments) in wanted.items():
            found = self._present.get(name)
            # A killed hook may have left zero replicas. Mend that only once, so as not to fight a live hook.
            stranded = found is not None and name not in self._seen and found.spec.replicas != replicas
            manifest = await self._deployment(name, owner, replicas, arguments)
            if found is None or stranded or _outdated(found, manifest):
                await self._present.apply(manifest)
            self._seen.add(name)

    async def remove(self, owner: str, but: Collection[str] = ()) -> None:
        for each in self._present.labelled(_OWNER_LABEL, owner):
            if each.name not in but:
                await self._present.delete(each)
                self._seen.discard(each.name)

    async def _deployment(self, name: str, owner: Owner, replicas: int, arguments: Sequence[str]) -> Manifest:
        labels = ROLE_LABELS | {NAME_LABEL: name, _OWNER_LABEL: owner.name, _MAKER_LABEL: self._maker}
        template = await self._pods.template(labels, arguments, True)
        digest = hashlib.sha256(msgspec.json.encode(template, order="sorted")).hexdigest()[:12]
        return {
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": {REPLICAS_ANNOTATION: str(replicas), _TEMPLATE_ANNOTATION: digest},
                "ownerReferences": [dict(owner.reference)],
            },
            "spec": {
                "replicas": replicas,
                "revisionHistoryLimit": 1,
                "selector": {"matchLabels": {NAME_LABEL: name}},
                "template": template,
            },
        }


def _outdated(found: Workload, wanted: Manifest) -> bool:
    """Compare the image as well as the digest, since the hook changes only the image."""
    digest = wanted["metadata"]["annotations"][_TEMPLATE_ANNOTATION]
    image = wanted["spec"]["template"]["spec"]["containers"][0]["image"]
    present = (
        found.metadata.annotations.get(_TEMPLATE_ANNOTATION),
        found.spec.template.spec.containers[0].image,
    )
    return present != (digest, image)

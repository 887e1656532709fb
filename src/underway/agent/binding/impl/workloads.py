"""This module finds and edits applications' workloads. A kind is watched only while a Binding names it."""

import asyncio
import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import Any

from underway.agent.binding.impl.edits import edits
from underway.api import Kind, Object, WorkloadKind, WorkloadReference, Workloads, names
from underway.core import Supervisor, Unavailable
from underway.core.kube import KubeModule, Manifest, Store, full_name

_FILL_S = 10.0


class _Workload(Object, frozen=True, kw_only=True):
    spec: dict[str, Any]


_KINDS: dict[WorkloadKind, tuple[Kind[_Workload], tuple[str, ...]]] = {
    "Deployment": (Kind("apps/v1", "Deployment", "deployments", _Workload), ("template",)),
    "StatefulSet": (Kind("apps/v1", "StatefulSet", "statefulsets", _Workload), ("template",)),
    "DaemonSet": (Kind("apps/v1", "DaemonSet", "daemonsets", _Workload), ("template",)),
    "CronJob": (Kind("batch/v1", "CronJob", "cronjobs", _Workload), ("jobTemplate", "spec", "template")),
}
"""Each kind comes with the path from its spec to its pod template."""


class ClusterWorkloads:
    def __init__(self, cluster: KubeModule, owner: Supervisor, on_change: Callable[[str], None]) -> None:
        """`on_change` is told the namespace in which a workload has come, gone or been edited."""
        self._cluster = cluster
        self._owner = owner
        self._on_change = on_change
        self._stores: dict[WorkloadKind, Store[Object]] = {}
        self._filled: dict[WorkloadKind, asyncio.Event] = {}

    async def find(self, namespace: str, wanted: Workloads) -> set[WorkloadReference]:
        kind = wanted.kind
        if kind not in self._filled:
            self._filled[kind] = asyncio.Event()
            self._owner.start(f"workloads {kind}", functools.partial(self._watch, kind))
        try:
            async with asyncio.timeout(_FILL_S):
                await self._filled[kind].wait()
        except TimeoutError:
            raise Unavailable(f"the agent cannot list {kind}s; its log says why") from None
        return {
            WorkloadReference(kind=kind, name=each.name)
            for each in self._stores[kind].all()
            if each.metadata.namespace == namespace and wanted.include(each) and not _is_underways(each)
        }

    async def watch_only(self, kinds: Collection[WorkloadKind]) -> None:
        for kind in [each for each in self._filled if each not in kinds]:
            await self._owner.stop(f"workloads {kind}")
            del self._filled[kind]
            self._stores.pop(kind, None)

    async def edit(
        self, namespace: str, which: WorkloadReference, change: Callable[[Manifest], Manifest]
    ) -> bool:
        """Apply `change` to a workload's pod template, and return whether the template has changed."""
        (kind, path), name = _KINDS[which.kind], full_name(namespace, which.name)
        workload = await self._cluster.everywhere.get(kind, name)
        if workload is None or workload.deleting:
            return False
        before = functools.reduce(lambda node, key: node[key], path, workload.spec)
        if (after := change(before)) == before:
            return False
        patch: list[Manifest] = [
            {"op": "test", "path": "/metadata/uid", "value": workload.metadata.uid},
            {"op": "test", "path": "/metadata/generation", "value": workload.metadata.generation},
            {"op": "replace", "path": "/".join(["/spec", *path]), "value": after},
        ]
        await self._cluster.everywhere.patch(kind, name, patch)
        return True

    async def _watch(self, kind: WorkloadKind) -> None:
        metadata_only: Kind[Object] = dataclasses.replace(_KINDS[kind][0], type=Object)  # type: ignore[arg-type]
        async with Supervisor() as watch:
            store = self._stores[kind] = await self._cluster.store_everywhere(watch, metadata_only)
            self._filled[kind].set()
            async for name in edits(store):
                self._on_change(name.partition("/")[0])


def _is_underways(workload: Object) -> bool:
    return "underway" in map(workload.metadata.labels.get, ("app.kubernetes.io/name", *names.MANAGED_BY))

"""This module finds and edits applications' workloads.

A kind is watched in a namespace only while a Binding there names it.
"""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from typing import TypeVar

from underway.api import Kind, Object, Unparsed, WorkloadKind, WorkloadReference, Workloads, names
from underway.core import Supervisor, time_limit
from underway.core.kube import (
    MAX_WATCHES_ELSEWHERE,
    KubeModule,
    LateStore,
    Manifest,
    Store,
    full_name,
    provided,
)

T = TypeVar("T", bound=Object)

_FILL_S = 10.0


_KINDS: dict[WorkloadKind, tuple[Kind[Unparsed], tuple[str, ...]]] = {
    "Deployment": (Kind("apps/v1", "Deployment", "deployments", Unparsed), ("template",)),
    "StatefulSet": (Kind("apps/v1", "StatefulSet", "statefulsets", Unparsed), ("template",)),
    "DaemonSet": (Kind("apps/v1", "DaemonSet", "daemonsets", Unparsed), ("template",)),
    "CronJob": (Kind("batch/v1", "CronJob", "cronjobs", Unparsed), ("jobTemplate", "spec", "template")),
}
"""Each kind comes with the path from its spec to its pod template."""


class ClusterWorkloads:
    def __init__(self, cluster: KubeModule, on_change: Callable[[str], None]) -> None:
        """`on_change` is told the namespace in which a workload has come, gone or been edited."""
        self._cluster = cluster
        self._on_change = on_change
        self._watches: dict[tuple[str, WorkloadKind], tuple[Supervisor, LateStore[Object]]] = {}

    async def find(self, namespace: str, wanted: Workloads) -> set[WorkloadReference]:
        return {
            WorkloadReference(kind=wanted.kind, name=each.name)
            for each in await self._all(namespace, wanted.kind)
            if wanted.include(each) and not _is_underways(each)
        }

    async def watch_only(self, namespace: str, kinds: Collection[WorkloadKind]) -> None:
        await self._stop([(namespace, each) for each in _KINDS if each not in kinds])

    async def close(self) -> None:
        await self._stop(list(self._watches))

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
            provided("/metadata/uid", workload.metadata.uid),
            provided("/metadata/generation", workload.metadata.generation),
            {"op": "replace", "path": "/".join(["/spec", *path]), "value": after},
        ]
        await self._cluster.everywhere.patch(kind, name, patch)
        return True

    async def _all(self, namespace: str, kind: WorkloadKind) -> Sequence[Object]:
        if (namespace, kind) not in self._watches:
            if len(self._watches) >= MAX_WATCHES_ELSEWHERE:
                return await self._cluster.within(namespace).list(_KINDS[kind][0].read_as(Object))
            self._watch(namespace, kind)
        _, store = self._watches[namespace, kind]
        async with time_limit(_FILL_S, f"the agent cannot list {kind}s; its log says why"):
            await store.filled.wait()
        return store.all()

    def _watch(self, namespace: str, kind: WorkloadKind) -> None:
        owner = Supervisor()
        store = self._cluster.late_store_in(owner, _KINDS[kind][0].read_as(Object), namespace)

        async def tell() -> None:
            async for _ in edits(store):
                self._on_change(namespace)

        owner.start(f"workloads {namespace}/{kind}", tell)
        self._watches[namespace, kind] = owner, store

    async def _stop(self, which: Collection[tuple[str, WorkloadKind]]) -> None:
        owners = [self._watches.pop(each)[0] for each in which if each in self._watches]
        await asyncio.gather(*(each.stop_all() for each in owners))


async def edits(store: Store[T]) -> AsyncIterator[str]:
    """Yield the name of every object, and then of each one that is edited or deleted.

    A change of the status alone does not count.
    """
    seen: dict[str, object] = {}
    async for name in store.changes():
        before, found = seen.pop(name, None), store.get(name)
        if found:
            about = found.metadata
            seen[name] = about.uid, about.generation, about.labels, about.finalizers, found.deleting
        if seen.get(name) != before:
            yield name


def _is_underways(workload: Object) -> bool:
    return "underway" in map(workload.metadata.labels.get, ("app.kubernetes.io/name", *names.MANAGED_BY))

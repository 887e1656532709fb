"""This module reads the cluster's Nodes from memory, and makes writes that fail if the Node has changed."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from underway.core.kube import NODE, Conflict, Kube, Manifest, Node, NotFound, Store, full_name, if_unchanged
from underway.releases.nodes.impl.marks import CORDON_ANNOTATION, mark_of, with_boot


class Nodes:
    def __init__(self, store: Store[Node], kube: Kube) -> None:
        self._store = store
        self._kube = kube

    def cached(self) -> Sequence[Node]:
        return sorted(self._store.all(), key=lambda node: node.name)

    async def read_all(self) -> Sequence[Node]:
        return await self._kube.list(NODE)

    async def read(self, name: str) -> Node | None:
        return await self._store.refresh(full_name("", name))

    async def change(self, node: Node, patch: Manifest) -> Node:
        return await self._store.patch(full_name("", node.name), if_unchanged(node, patch))

    async def boots(self) -> AsyncIterator[Node]:
        """Yield each admitted node that shows a boot which its mark lacks."""
        async for key in self._store.changes():
            node = self._store.get(key)
            mark = mark_of(node) if node else None
            if node and mark and mark.stage == "Upgrading" and with_boot(mark, node) != mark:
                yield node

    async def lift_own_cordons(self) -> None:
        """Lift each of our cordons once its node is Ready again.

        After a person has lifted one, the next cordon is theirs.
        """
        lifting = {"metadata": {"annotations": {CORDON_ANNOTATION: None}}, "spec": {"unschedulable": False}}
        async for key in self._store.changes():
            node = self._store.get(key)
            if node is None or CORDON_ANNOTATION not in node.metadata.annotations:
                continue
            if node.ready or not node.spec.unschedulable:
                with contextlib.suppress(Conflict, NotFound):
                    await self.change(node, lifting)

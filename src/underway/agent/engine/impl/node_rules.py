"""This module keeps each Engine's node rules true to its constraints and to the nodes' labels."""

from collections.abc import AsyncIterator

import msgspec

from underway.agent.engine.impl.placement import RULES_ANNOTATION, constraints_of
from underway.api import Engine
from underway.clusters.placement import ClusterNodes
from underway.core.kube import SlimNode, Store


class NodeRules:
    def __init__(self, engines: Store[Engine], nodes: Store[SlimNode]) -> None:
        self._engines = engines
        self._nodes = nodes
        self._known: ClusterNodes | None = None

    async def changes(self) -> AsyncIterator[str]:
        """Yield each engine whose rules a change of the nodes may have outdated."""
        async for name in self._nodes.changes():
            node = self._nodes.get(name)
            if self._known and self._known.labels.get(name) != (node.metadata.labels if node else None):
                self._known = None
                for engine in filter(constraints_of, self._engines.all()):
                    yield engine.name

    async def renew(self, engine: Engine) -> None:
        if (constraints := constraints_of(engine)) is None or engine.deleting:
            return
        if self._known is None:
            self._known = ClusterNodes({node.name: node.metadata.labels for node in self._nodes.all()})
        rules = msgspec.json.encode(await self._known.rules(constraints)).decode()
        if rules != engine.metadata.annotations.get(RULES_ANNOTATION):
            await self._engines.patch(engine.name, {"metadata": {"annotations": {RULES_ANNOTATION: rules}}})

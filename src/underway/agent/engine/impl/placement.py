"""This module decides where an engine's next pod may go.

The placement changes as engines and labels do, and restarts nothing.
"""

import functools
from collections.abc import AsyncIterator

import msgspec

from underway.api import GROUP, AppliedConstraint, Engine, NodeRule, Object
from underway.clusters.placement import ClusterNodes
from underway.core.kube import Manifest, SlimNode, Store

CONSTRAINTS_ANNOTATION = f"{GROUP}/constraints"
"""This annotation holds the constraints that the masters last sent.

They are not in the spec, since any change of the spec may restart the engine.
"""
RULES_ANNOTATION = f"{GROUP}/node-rules"
"""This annotation holds the rules for the nodes that meet the constraints at present.

The rules of the launch count until the annotation is there.
"""

_BOUND_ANNOTATION = "pv.kubernetes.io/bind-completed"
_MADE_ON_ANNOTATION = "volume.kubernetes.io/selected-node"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Placement(msgspec.Struct, frozen=True):
    rules: tuple[NodeRule, ...]
    kept: str | None = None
    """The engine had its present volume on this node.

    The node stays allowed, since it may be the only one that can reach the volume.
    """

    def narrow(self, affinity: Manifest) -> Manifest:
        """Add the rules to an affinity. Any one term may hold, so each of the user's own terms gets them."""
        if not self.rules:
            return affinity
        ways = {"matchExpressions": msgspec.to_builtins(self.rules)}
        if self.kept:
            ways["matchFields"] = [{"key": "metadata.name", "operator": "In", "values": [self.kept]}]
        nodes = affinity.get("nodeAffinity") or {}
        terms = [
            term | {kind: [*(term.get(kind) or ()), *rules]}
            for term in (nodes.get(_REQUIRED) or {}).get("nodeSelectorTerms") or [{}]
            for kind, rules in ways.items()
        ]
        return affinity | {"nodeAffinity": nodes | {_REQUIRED: {"nodeSelectorTerms": terms}}}


def placement_of(engine: Engine, claim: Object | None) -> Placement:
    noted = engine.metadata.annotations.get(RULES_ANNOTATION)
    rules = msgspec.json.decode(noted, type=tuple[NodeRule, ...]) if noted else engine.spec.nodes
    if not rules or claim is None or claim.deleting or _BOUND_ANNOTATION not in claim.metadata.annotations:
        return Placement(rules)
    return Placement(rules, engine.status.node or claim.metadata.annotations.get(_MADE_ON_ANNOTATION))


def constraints_of(engine: Engine) -> tuple[AppliedConstraint, ...] | None:
    """Return the engine's constraints, or None until the masters have sent any."""
    said = engine.metadata.annotations.get(CONSTRAINTS_ANNOTATION)
    return _decoded(said) if said else None


@functools.lru_cache(maxsize=4096)
def _decoded(said: str) -> tuple[AppliedConstraint, ...]:
    return msgspec.json.decode(said, type=tuple[AppliedConstraint, ...])


class NodeRules:
    """This class keeps each Engine's node rules true to its constraints and to the nodes' labels."""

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

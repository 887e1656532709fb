"""Where an engine's next pod may go. That changes as engines and labels do, and restarts nothing."""

import functools

import msgspec

from underway.api import GROUP, AppliedConstraint, Engine, NodeRule, Object
from underway.core.kube import Manifest

CONSTRAINTS_ANNOTATION = f"{GROUP}/constraints"
"""What the masters have last said. It is not in the spec, of which any change may restart the engine."""
RULES_ANNOTATION = f"{GROUP}/node-rules"
"""What the constraints leave of the nodes at present. The rules of the launch count until it is there."""

_BOUND_ANNOTATION = "pv.kubernetes.io/bind-completed"
_MADE_ON_ANNOTATION = "volume.kubernetes.io/selected-node"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Placement(msgspec.Struct, frozen=True):
    rules: tuple[NodeRule, ...]
    kept: str | None = None
    """The node where it had its present volume. That may be the only one to reach it, so it stays allowed."""

    def narrow(self, affinity: Manifest) -> Manifest:
        """Any one term may hold, so each of a user's own gets the rules."""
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
    """None until the masters have said any."""
    said = engine.metadata.annotations.get(CONSTRAINTS_ANNOTATION)
    return _decoded(said) if said else None


@functools.lru_cache(maxsize=4096)
def _decoded(said: str) -> tuple[AppliedConstraint, ...]:
    return msgspec.json.decode(said, type=tuple[AppliedConstraint, ...])

"""Constraints as a pod's node affinity: the scheduler may choose any node that they allow."""

from collections.abc import Iterator, Sequence
from itertools import islice

from underway.api import CLUSTER_FIELD, HOSTNAME_LABEL, Constraint, NodeRule
from underway.launch.catalogue import Catalogue
from underway.launch.constraints import Spot, passes, values_in_use
from underway.launch.node_sets import Nodes, numbers

MAX_VALUES = 100


def node_rules(
    constraints: Sequence[Constraint],
    others: Sequence[Spot],
    picked: int,
    fitting: Nodes,
    catalogue: Catalogue,
) -> tuple[NodeRule, ...]:
    """`fitting` are the nodes of one cluster that take the engine. The picked one always stays allowed."""
    rules: list[NodeRule] = []
    for constraint in constraints:
        if constraint.key == CLUSTER_FIELD:
            continue
        if constraint.pattern:
            rules += _pattern_rules(constraint, picked, fitting, catalogue)
        else:
            rules += _plain_rules(
                constraint, values_in_use(constraint, others), catalogue.value(picked, constraint.key)
            )
    return tuple(dict.fromkeys(rules))


def _plain_rules(
    constraint: Constraint, used: Sequence[str | None], picked: str | None
) -> Iterator[NodeRule]:
    key = constraint.key
    if constraint.operator in ("IS", "CLUSTER") and (constraint.value or used):
        yield NodeRule(key=key, operator="In", values=(picked or "",))
        return
    if failing := {value for value in used if value is not None and not passes(constraint, value, used)}:
        yield NodeRule(key=key, operator="NotIn", values=tuple(sorted(failing)))
    yield NodeRule(key=key, operator="Exists")


def _pattern_rules(
    constraint: Constraint, picked: int, fitting: Nodes, catalogue: Catalogue
) -> Iterator[NodeRule]:
    cluster, _ = catalogue.nodes[picked]
    passing, failing = catalogue.split(constraint, cluster)
    if constraint.operator == "LIKE":
        values = passing if len(passing) <= MAX_VALUES else _some(constraint.key, picked, fitting, catalogue)
        yield NodeRule(key=constraint.key, operator="In", values=tuple(values))
    elif len(failing) > MAX_VALUES:
        # A shortened NotIn would let failing nodes in, and a passing node may lack the label.
        values = _some(HOSTNAME_LABEL, picked, fitting, catalogue)
        yield NodeRule(key=HOSTNAME_LABEL, operator="In", values=tuple(values))
    elif failing:
        yield NodeRule(key=constraint.key, operator="NotIn", values=tuple(failing))


def _some(key: str, picked: int, fitting: Nodes, catalogue: Catalogue) -> list[str]:
    chosen = picked, *islice(numbers(fitting & ~(1 << picked)), MAX_VALUES - 1)
    return sorted({catalogue.value(number, key) or "" for number in chosen})

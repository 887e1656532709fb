"""This module turns constraints into a pod's node affinity. The scheduler may choose any node they allow."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from underway.api import CLUSTER_FIELD, HOSTNAME_LABEL, Constraint, NodeRule
from underway.clusters.placement.catalogue import Catalogue
from underway.clusters.placement.constraints import passes

MAX_VALUES = 100


def node_rules(
    constraints: Sequence[tuple[Constraint, Sequence[str | None]]],
    cluster: str,
    fitting: Iterable[int],
    catalogue: Catalogue,
) -> tuple[NodeRule, ...]:
    """Turn constraints, each with its values in use, into node rules.

    The first `MAX_VALUES` of the `fitting` nodes always stay allowed.
    """
    rules: list[NodeRule] = []
    first = list(islice(fitting, MAX_VALUES))
    for constraint, used in constraints:
        if constraint.key == CLUSTER_FIELD:
            continue
        if constraint.pattern:
            rules += _pattern_rules(constraint, cluster, first, catalogue)
        else:
            rules += _plain_rules(constraint, used)
    return tuple(dict.fromkeys(rules))


def _plain_rules(constraint: Constraint, used: Sequence[str | None]) -> Iterator[NodeRule]:
    key = constraint.key
    if constraint.operator in ("IS", "CLUSTER") and (constraint.value or used):
        wanted = constraint.value or used[0]
        yield from _one_of(key, [] if wanted is None else [wanted])
        return
    if failing := {value for value in used if value is not None and not passes(constraint, value, used)}:
        yield NodeRule(key=key, operator="NotIn", values=tuple(sorted(failing)))
    yield NodeRule(key=key, operator="Exists")


def _pattern_rules(
    constraint: Constraint, cluster: str, fitting: Sequence[int], catalogue: Catalogue
) -> Iterator[NodeRule]:
    key, (passing, failing) = constraint.key, catalogue.split(constraint, cluster)
    if constraint.operator == "LIKE":
        yield from _one_of(key, passing if len(passing) <= MAX_VALUES else _values(key, fitting, catalogue))
    elif len(failing) > MAX_VALUES:
        # A shortened NotIn would let failing nodes in, and a passing node may lack the label.
        yield from _one_of(HOSTNAME_LABEL, _values(HOSTNAME_LABEL, fitting, catalogue))
    elif failing:
        yield NodeRule(key=key, operator="NotIn", values=tuple(failing))


def _one_of(key: str, values: Sequence[str]) -> Iterator[NodeRule]:
    """Allow only `values`. Kubernetes refuses an empty list, so none takes two contradictory rules."""
    yield NodeRule(key=key, operator="In", values=tuple(values) or ("",))
    if not values:
        yield NodeRule(key=key, operator="NotIn", values=("",))


def _values(key: str, nodes: Sequence[int], catalogue: Catalogue) -> list[str]:
    return sorted({catalogue.value(number, key) or "" for number in nodes})

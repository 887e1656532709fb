"""This module finds which engines a sub-domain can best do without."""

from collections.abc import Sequence

from underway.api import CLUSTER_FIELD, Constraint
from underway.clusters.placement.constraints import Spot, passes, values_in_use


def needs_labels(constraints: Sequence[Constraint]) -> bool:
    return any(constraint.key != CLUSTER_FIELD for constraint in constraints)


def surplus_ranks(constraints: Sequence[Constraint], spots: Sequence[Spot]) -> tuple[tuple[str, ...], ...]:
    """Rank the engines, first those whose loss harms the spread least. Clusters count before nodes."""
    on_clusters = [each for each in constraints if each.key == CLUSTER_FIELD]
    on_nodes = [each for each in constraints if each.key != CLUSTER_FIELD]
    ranks: dict[tuple[int, ...], list[str]] = {}
    for spot in spots:
        excess = (
            sum(_violates(each, spot, spots) for each in on_clusters),
            _peers(CLUSTER_FIELD, spot, spots),
            sum(_violates(each, spot, spots) for each in on_nodes),
            *(_peers(each.key, spot, spots) for each in on_nodes if each.operator == "GROUP_BY"),
        )
        ranks.setdefault(excess, []).append(spot.engine)
    return tuple(tuple(ranks[excess]) for excess in sorted(ranks, reverse=True))


def _peers(key: str, spot: Spot, spots: Sequence[Spot]) -> int:
    return sum(other.value(key) == spot.value(key) for other in spots)


def _violates(constraint: Constraint, spot: Spot, spots: Sequence[Spot]) -> bool:
    value = spot.value(constraint.key)
    if value is None and spot.labels is None:
        return False
    if constraint.operator == "GROUP_BY":
        return value is None
    # A CLUSTER without a value follows the first engine, which may be this one.
    others = spots if constraint.operator == "CLUSTER" else [other for other in spots if other is not spot]
    return not passes(constraint, value, values_in_use(constraint, others))

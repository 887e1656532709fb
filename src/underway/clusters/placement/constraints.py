"""This module defines what the constraints' operators mean."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from underway.api import CLUSTER_FIELD, HOSTNAME_LABEL, Constraint


@dataclass(frozen=True)
class Spot:
    """A spot is where an engine is, or is on its way to."""

    engine: str
    cluster: str
    node: str | None
    labels: Mapping[str, str] | None
    """The labels are None if no offer has shown the engine's node."""

    def value(self, key: str) -> str | None:
        return field_value(key, self.cluster, self.node, self.labels or {})


def field_value(key: str, cluster: str, node: str | None, labels: Mapping[str, str]) -> str | None:
    return cluster if key == CLUSTER_FIELD else labels.get(key, node if key == HOSTNAME_LABEL else None)


def values_in_use(constraint: Constraint, spots: Sequence[Spot]) -> list[str | None]:
    """List the values in the engines' order, with unknown nodes last so a known one anchors a CLUSTER."""
    return [spot.value(constraint.key) for spot in sorted(spots, key=lambda spot: spot.labels is None)]


def passes(constraint: Constraint, value: str | None, used: Sequence[str | None]) -> bool:
    """Tell whether a candidate may join the engines whose values are `used`. None is a missing field."""
    operator, given = constraint.operator, constraint.value
    if value is None:
        return operator == "UNLIKE"
    if constraint.pattern:
        return bool(given) and constraint.pattern.matches(value) == (operator == "LIKE")
    match operator:
        case "UNIQUE":
            return value not in used
        case "MAX_PER":
            return used.count(value) < int(given)
        case "GROUP_BY":
            groups = Counter(used)
            return value not in groups or (
                len(groups) >= int(given or 0) and groups[value] == min(groups.values())
            )
        case _:
            return value == given if given else not used or value == used[0]

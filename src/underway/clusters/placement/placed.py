"""This module applies constraints to a launched engine: where its next pod may go, and whether they hold.

The masters know the values of the other engines, and the agent knows the nodes.
"""

import asyncio
import functools
from collections.abc import Iterator, Mapping, Sequence

from underway.api import CLUSTER_FIELD, AppliedConstraint, NodeRule, parse_constraint
from underway.clusters.placement.catalogue import Catalogue, NodeLabels, numbers
from underway.clusters.placement.constraints import field_value, passes
from underway.clusters.placement.narrowing import node_rules

Values = Mapping[str, str | None]
"""These are one node's values, by label. None is a label that the node lacks. An absent key is unknown."""

_HERE = "here"
_parsed = functools.lru_cache(maxsize=1024)(parse_constraint)


def applied(
    constraints: Sequence[tuple[str, ...]], others: Sequence[Values]
) -> tuple[AppliedConstraint, ...]:
    """Return only the constraints on nodes, since an engine stays in its cluster."""
    return tuple(
        AppliedConstraint(words=words, used=tuple(each[key] for each in others if key in each))
        for words in constraints
        if (key := _parsed(words).key) != CLUSTER_FIELD
    )


def values_of(
    constraints: Sequence[AppliedConstraint], node: str, labels: Mapping[str, str]
) -> dict[str, str | None]:
    keys = (_parsed(each.words).key for each in constraints)
    return {key: field_value(key, _HERE, node, labels) for key in keys}


def broken(constraints: Sequence[AppliedConstraint], values: Values) -> Iterator[str]:
    """Yield the constraints that are broken.

    An uneven GROUP_BY is not broken, since the spread depends on the order of the launches.
    """
    for each in constraints:
        constraint = _parsed(each.words)
        used = () if constraint.operator == "GROUP_BY" else each.used
        if not passes(constraint, values[constraint.key], used):
            yield constraint.text


class ClusterNodes:
    """This holds one cluster's nodes, with the labels that they had at one moment."""

    def __init__(self, labels: NodeLabels) -> None:
        self.labels = labels
        self._catalogue = Catalogue({_HERE: labels})

    async def rules(self, constraints: Sequence[AppliedConstraint]) -> tuple[NodeRule, ...]:
        """Compute the node rules, and let other tasks run often, since a switchover shares the event loop."""
        catalogue, fitting = self._catalogue, self._catalogue.everything
        in_use = [(_parsed(each.words), each.used) for each in constraints]
        for constraint, used in in_use:
            for _ in catalogue.sift(constraint):
                await asyncio.sleep(0)
            fitting &= catalogue.passing(constraint, used)
        return node_rules(in_use, _HERE, numbers(fitting), catalogue)

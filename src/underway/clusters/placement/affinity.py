"""This module finds the nodes that meet a pod's required node affinity, by the scheduler's rules."""

import functools
import operator
import re
from collections.abc import Iterable

from msgspec import field

from underway.api import Part
from underway.clusters.placement.catalogue import Catalogue, Nodes, flagged

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")


class Requirement(Part, frozen=True, kw_only=True):
    key: str
    operator: str
    values: tuple[str, ...] | None = None

    def allows(self, value: str | None) -> bool:
        given = self.values or ()
        if self.operator in ("In", "NotIn"):
            return (value in given) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        if len(given) != 1 or value is None or not all(map(_INTEGER.fullmatch, (value, given[0]))):
            return False
        return int(value) > int(given[0]) if self.operator == "Gt" else int(value) < int(given[0])


class Term(Part, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class _Selector(Part, frozen=True, kw_only=True):
    node_selector_terms: tuple[Term, ...] = ()


class _NodeAffinity(Part, frozen=True, kw_only=True):
    required: _Selector | None = field(name="requiredDuringSchedulingIgnoredDuringExecution", default=None)


class Affinity(Part, frozen=True, kw_only=True):
    node_affinity: _NodeAffinity | None = None

    @property
    def required_terms(self) -> tuple[Term, ...]:
        required = self.node_affinity and self.node_affinity.required
        return required.node_selector_terms if required else ()


def label_keys(terms: Iterable[Term]) -> set[str]:
    return {each.key for term in terms for each in term.match_expressions or ()}


def meeting(terms: Iterable[Term], catalogue: Catalogue) -> Nodes:
    """Return the nodes that meet any one term. The catalogue must have indexed the `label_keys`."""
    return functools.reduce(operator.or_, (_meeting(term, catalogue) for term in terms), 0)


def _meeting(term: Term, catalogue: Catalogue) -> Nodes:
    found = [catalogue.with_values(each.key, each.allows) for each in term.match_expressions or ()]
    # The only field that a term may name is the node's name.
    found += [flagged([each.allows(name) for _, name in catalogue.nodes]) for each in term.match_fields or ()]
    return functools.reduce(operator.and_, found) if found else 0

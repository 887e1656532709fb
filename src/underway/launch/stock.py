"""One round's offers, indexed so that a rule judges all nodes at once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice

from underway.api import Constraint
from underway.launch.operators import field_value, passes
from underway.launch.pods import tidy
from underway.link import NodeOffer, Offer

Nodes = int
"""A set of nodes, as bits. Bit n stands for `Stock.nodes[n]`."""

_UNUSED_VALUE = "\0"
_VALUES_PER_STEP = 16
_NODES_PER_STEP = 500
_BITS = bytes.maketrans(b"01", b"\0\1")
_DIGITS = bytes.maketrans(b"\0\1", b"01")


class Stock:
    """`add` and `sift` are long work, and so yield at each point where their caller may pause."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, NodeOffer]] = []
        self.clusters: dict[str, Nodes] = {}
        self.closed: dict[str, Nodes] = defaultdict(int)
        self.tainted: dict[str, Nodes] = defaultdict(int)
        self._numbers: dict[tuple[str, str | None], int] = {}
        self._values: dict[str, dict[str | None, Nodes]] = {}
        self._sifted: dict[Constraint, Nodes] = {}
        self._split: dict[tuple[Constraint, str], tuple[list[str], list[str]]] = {}
        self._free: dict[str, list[float]] = {}
        self._totals: dict[str, dict[str, float]] = {}
        self._enough: dict[str, dict[float, Nodes]] = defaultdict(dict)

    @property
    def everything(self) -> Nodes:
        return (1 << len(self.nodes)) - 1

    def add(self, cluster: str, offer: Offer) -> Iterator[None]:
        """Every offer comes before the first question."""
        before = self.everything
        for number, node in enumerate(offer.nodes, len(self.nodes)):
            self.nodes.append((cluster, node))
            self._numbers[cluster, node.name] = number
            if node.closed:
                self.closed[node.closed] |= 1 << number
            for key in node.taints:
                self.tainted[key] |= 1 << number
            if number % _NODES_PER_STEP == 0:
                yield
        self.clusters[cluster] = self.everything ^ before

    def named(self, cluster: str, node: str | None) -> Nodes:
        number = self._numbers.get((cluster, node))
        return 0 if number is None else 1 << number

    def first(self, among: Nodes) -> Iterator[int]:
        """Their numbers. Quick for the first few."""
        while among:
            lowest = among & -among
            yield lowest.bit_length() - 1
            among ^= lowest

    def value(self, number: int, key: str) -> str | None:
        cluster, node = self.nodes[number]
        return field_value(key, cluster, node.name, node.labels)

    def by_value(self, key: str) -> Mapping[str | None, Nodes]:
        if key not in self._values:
            found: dict[str | None, Nodes] = {None: 0}
            for number, (cluster, node) in enumerate(self.nodes):
                value = field_value(key, cluster, node.name, node.labels)
                found[value] = found.get(value, 0) | 1 << number
            self._values[key] = found
        return self._values[key]

    def sift(self, constraint: Constraint) -> Iterator[None]:
        """Prepare for `passing`. A pattern is tried on each value, once a round."""
        if constraint.key not in self._values:
            self.by_value(constraint.key)
            yield
        if constraint.pattern and constraint not in self._sifted:
            found = 0
            for count, (value, nodes) in enumerate(self.by_value(constraint.key).items()):
                if passes(constraint, value, ()):
                    found |= nodes
                if count % _VALUES_PER_STEP == 0:
                    yield
            self._sifted[constraint] = found

    def passing(self, constraint: Constraint, used: Sequence[str | None]) -> Nodes:
        """Of a constraint that has been sifted."""
        if constraint.pattern:
            return self._sifted[constraint]
        by_value = self.by_value(constraint.key)
        # These operators treat alike all values that are neither in use nor named.
        found = self.everything if passes(constraint, _UNUSED_VALUE, used) else 0
        for value in {None, constraint.value, *used}:
            nodes = by_value.get(value, 0)
            found = found | nodes if passes(constraint, value, used) else found & ~nodes
        return found

    def split(self, constraint: Constraint, cluster: str) -> tuple[list[str], list[str]]:
        """The values in a cluster that pass a sifted pattern, and those that fail it."""
        if (constraint, cluster) not in self._split:
            inside, passing = self.clusters[cluster], self._sifted[constraint]
            self._split[constraint, cluster] = (
                self._values_of(inside & passing, constraint.key),
                self._values_of(inside & ~passing, constraint.key),
            )
        return self._split[constraint, cluster]

    def names(self, among: Nodes, most: int) -> tuple[str, ...]:
        return tuple(self.nodes[number][1].name for number in islice(self.first(among), most))

    def with_room(self, resource: str, amount: float) -> Nodes:
        known = self._enough[resource]
        if amount not in known:
            enough = bytes([free >= amount for free in reversed(self._column(resource))])
            known[amount] = int(b"0" + enough.translate(_DIGITS), 2)
        return known[amount]

    def roomiest(self, among: Nodes, resource: str) -> int:
        return max(self._each(among), key=self._column(resource).__getitem__)

    def room(self, cluster: str, resource: str) -> float:
        """On all of its nodes that are not closed."""
        if resource not in self._totals:
            free, closed = self._column(resource), sum(self.closed.values())
            self._totals[resource] = {
                name: sum(map(free.__getitem__, self._each(nodes & ~closed)))
                for name, nodes in self.clusters.items()
            }
        return self._totals[resource][cluster]

    def deduct(self, cluster: str, node: str, requests: Mapping[str, float]) -> None:
        if (number := self._numbers.get((cluster, node))) is None:
            return
        for resource, amount in requests.items():
            free, known = self._column(resource), self._enough[resource]
            before, free[number] = free[number], tidy(free[number] - amount)
            for threshold in known:
                if free[number] < threshold <= before:
                    known[threshold] &= ~(1 << number)
            if resource in self._totals and not self.nodes[number][1].closed:
                self._totals[resource][cluster] -= amount

    def _column(self, resource: str) -> list[float]:
        if resource not in self._free:
            unoffered = math.inf if resource == "pods" else 0.0
            self._free[resource] = [node.free.get(resource, unoffered) for _, node in self.nodes]
        return self._free[resource]

    def _each(self, among: Nodes) -> Iterable[int]:
        """Their numbers. Quick for all."""
        return compress(range(len(self.nodes)), f"{among:b}".encode().translate(_BITS)[::-1])

    def _values_of(self, among: Nodes, key: str) -> list[str]:
        return sorted(
            {value for number in self._each(among) if (value := self.value(number, key)) is not None}
        )

"""The catalogue indexes the offered nodes by their labels. Those seldom change, so it serves many rounds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress, count, islice

from underway.api import Constraint
from underway.clusters.placement.constraints import field_value, passes

Nodes = int
"""A set of nodes is stored as a number, so that a rule judges all nodes at once. Bit n stands for node n."""
NodeLabels = Mapping[str, Mapping[str, str]]
"""This maps each node of one cluster to its labels."""

_FLAGS = bytes.maketrans(b"01", b"\0\1")
_DIGITS = bytes.maketrans(b"\0\1", b"01")
_UNUSED_VALUE = "\0"
_VALUES_PER_STEP = 16
_NODES_PER_STEP = 500
_MAX_INDEXES = 256


def flagged(flags: Sequence[bool]) -> Nodes:
    return int(b"0" + bytes(flags).translate(_DIGITS)[::-1], 2)


def numbers(nodes: Nodes) -> Iterator[int]:
    return compress(count(), f"{nodes:b}".encode().translate(_FLAGS)[::-1])


class Catalogue:
    """A catalogue's `index` and `sift` take long, and so yield wherever their caller may pause."""

    def __init__(self, labels: Mapping[str, NodeLabels]) -> None:
        self.nodes: list[tuple[str, str]] = []
        """This gives each node's cluster and name, by the node's number."""
        self.clusters: dict[str, Nodes] = {}
        self.everything: Nodes = 0
        for cluster, nodes in labels.items():
            self.clusters[cluster] = ((1 << len(nodes)) - 1) << len(self.nodes)
            self.everything |= self.clusters[cluster]
            self.nodes += ((cluster, name) for name in nodes)
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        self._labels = labels
        self._values: dict[str, dict[str | None, Nodes]] = {}
        self._sifted: dict[Constraint, Nodes] = {}
        self._split: dict[tuple[Constraint, str], tuple[list[str], list[str]]] = {}

    def serves(self, labels: Mapping[str, NodeLabels]) -> bool:
        """Tell whether the catalogue may be kept for these nodes. One with too many indexes may not."""
        return len(self._values) + len(self._sifted) <= _MAX_INDEXES and labels == self._labels

    def value(self, number: int, key: str) -> str | None:
        cluster, name = self.nodes[number]
        return field_value(key, cluster, name, self._labels[cluster][name])

    def names(self, among: Nodes, most: int) -> tuple[str, ...]:
        return tuple(self.nodes[number][1] for number in islice(numbers(among), most))

    def index(self, key: str) -> Iterator[None]:
        """Index the nodes by their value for the key, which `having` needs."""
        if key in self._values:
            return
        found: dict[str | None, Nodes] = {}
        for number in range(len(self.nodes)):
            value = self.value(number, key)
            found[value] = found.get(value, 0) | 1 << number
            if number % _NODES_PER_STEP == 0:
                yield
        self._values[key] = found

    def having(self, key: str, value: str | None) -> Nodes:
        return self._values[key].get(value, 0)

    def with_values(self, key: str, allowed: Callable[[str | None], bool]) -> Nodes:
        return sum(nodes for value, nodes in self._values[key].items() if allowed(value))

    def sift(self, constraint: Constraint) -> Iterator[None]:
        """Find the nodes that pass the constraint's pattern, if any, which `passing` and `split` need."""
        yield from self.index(constraint.key)
        if constraint.pattern and constraint not in self._sifted:
            found = 0
            for done, (value, nodes) in enumerate(self._values[constraint.key].items()):
                if passes(constraint, value, ()):
                    found |= nodes
                if done % _VALUES_PER_STEP == 0:
                    yield
            self._sifted[constraint] = found

    def passing(self, constraint: Constraint, used: Sequence[str | None]) -> Nodes:
        if constraint.pattern:
            return self._sifted[constraint]
        # The other operators treat alike all values that are neither in use nor named.
        found = self.everything if passes(constraint, _UNUSED_VALUE, used) else 0
        for value in {None, constraint.value, *used}:
            nodes = self.having(constraint.key, value)
            found = found | nodes if passes(constraint, value, used) else found & ~nodes
        return found

    def split(self, constraint: Constraint, cluster: str) -> tuple[list[str], list[str]]:
        """Return the values in a cluster that pass a pattern, and those that fail it."""
        if (constraint, cluster) not in self._split:
            inside, passing = self.clusters[cluster], self._sifted[constraint]
            self._split[constraint, cluster] = (
                self._values_of(inside & passing, constraint.key),
                self._values_of(inside & ~passing, constraint.key),
            )
        return self._split[constraint, cluster]

    def _values_of(self, among: Nodes, key: str) -> list[str]:
        return sorted({value for number in numbers(among) if (value := self.value(number, key)) is not None})

"""This module tracks the room that is left in one round's offers."""

import math
from collections import defaultdict
from collections.abc import Mapping

from underway.clusters.link.messages import Offer
from underway.clusters.placement.catalogue import Catalogue, Nodes, flagged, numbers
from underway.clusters.placement.pods import tidy


class Capacity:
    def __init__(self, catalogue: Catalogue, offers: Mapping[str, Offer]) -> None:
        named = {cluster: {node.name: node for node in offer.nodes} for cluster, offer in offers.items()}
        self._catalogue = catalogue
        self._nodes = [named[cluster][name] for cluster, name in catalogue.nodes]
        self.closed: dict[str, Nodes] = defaultdict(int)
        """This groups the closed nodes by the reason why they are closed."""
        self.tainted: dict[str, Nodes] = defaultdict(int)
        """This groups nodes by taint. It leaves out closed nodes, whose taints mostly say just that."""
        for number, node in enumerate(self._nodes):
            if node.closed:
                self.closed[node.closed] |= 1 << number
            else:
                for taint in node.taints:
                    self.tainted[taint] |= 1 << number
        self._free: dict[str, list[float]] = {}
        self._totals: dict[str, dict[str, float]] = {}
        self._enough: dict[str, dict[float, Nodes]] = defaultdict(dict)

    def with_room(self, resource: str, amount: float) -> Nodes:
        known = self._enough[resource]
        if amount not in known:
            known[amount] = flagged([free >= amount for free in self._column(resource)])
        return known[amount]

    def roomiest(self, among: Nodes, resource: str) -> int:
        return max(numbers(among), key=self._column(resource).__getitem__)

    def room(self, cluster: str, resource: str) -> float:
        """Return how much of the resource is free on all of the cluster's nodes that are not closed."""
        if resource not in self._totals:
            free, closed = self._column(resource), sum(self.closed.values())
            self._totals[resource] = {
                name: sum(map(free.__getitem__, numbers(nodes & ~closed)))
                for name, nodes in self._catalogue.clusters.items()
            }
        return self._totals[resource][cluster]

    def deduct(self, cluster: str, node: str, requests: Mapping[str, float]) -> None:
        """Take that much room from the node. A negative amount gives room back."""
        if (number := self._catalogue.numbers.get((cluster, node))) is None:
            return
        for resource, amount in requests.items():
            free, known = self._column(resource), self._enough[resource]
            before, after = free[number], tidy(free[number] - amount)
            free[number] = after
            for threshold in known:
                if (after < threshold) != (before < threshold):
                    known[threshold] ^= 1 << number
            if resource in self._totals and not self._nodes[number].closed:
                self._totals[resource][cluster] -= amount

    def _column(self, resource: str) -> list[float]:
        if resource not in self._free:
            unoffered = math.inf if resource == "pods" else 0.0
            self._free[resource] = [node.free.get(resource, unoffered) for node in self._nodes]
        return self._free[resource]

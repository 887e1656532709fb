"""This module chooses an engine's cluster and node. It does no I/O, and changes no offer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from underway.api import CLUSTER_FIELD, HOSTNAME_LABEL, Constraint, Home, NodeRule, names
from underway.clusters.link.messages import Offer
from underway.clusters.placement.affinity import label_keys, meeting
from underway.clusters.placement.capacity import Capacity
from underway.clusters.placement.catalogue import Catalogue, Nodes, numbers
from underway.clusters.placement.constraints import Spot, passes, values_in_use
from underway.clusters.placement.interface import Replacement
from underway.clusters.placement.narrowing import node_rules
from underway.clusters.placement.needs import Needs, PodNeeds
from underway.clusters.placement.refusals import Absence, Filter, Refusal, no_node, volume_out_of_reach
from underway.core.kube import tolerates

_TAINTS_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A launch is an engine that needs a place."""

    engine: str
    needs: Needs
    others: Sequence[Spot]
    failures: Mapping[str, int]
    """This counts, for each cluster, the sub-domain's launches that have lately been given up there."""
    replacement: Replacement | None = None


@dataclass(frozen=True)
class Match:
    home: Home
    node: str | None
    """The engine takes this node's room. The node is None if the engine's volume decides."""


@dataclass(frozen=True, kw_only=True)
class Round:
    """A round holds what the clusters have answered, and the room that its launches have left."""

    catalogue: Catalogue
    capacity: Capacity
    absent: Mapping[str, Absence]
    volumes: Mapping[str, frozenset[str]]
    """This maps each open cluster to the engines that have a volume there, as last offered."""
    held: Mapping[str, Nodes] = field(default_factory=dict)
    """This maps an engine to the nodes on which its placeholders hold room for it."""
    taking_spares: frozenset[str] = frozenset()
    """These clusters take a spare."""

    def prepare(self, needs: Needs) -> Iterator[None]:
        """Index the catalogue for these needs, and yield at each point where the caller may pause."""
        for constraint in needs.constraints:
            yield from self.catalogue.sift(constraint)
        for pod in (needs.pod, *needs.by_cluster.values()):
            for key in (*pod.selector, *label_keys(pod.terms)):
                yield from self.catalogue.index(key)

    def named(self, launch: Launch) -> Launch:
        """Give a replacement a name that has no volume, if there is one."""
        free = (
            (name for name in launch.replacement.names if not self.keeps(name)) if launch.replacement else ()
        )
        return replace(launch, engine=next(iter(free), launch.engine))

    def keeps(self, engine: str) -> bool:
        return any(engine in engines for engines in self.volumes.values())

    def place(self, launch: Launch) -> Match | Refusal:
        """Find a place for a launch whose needs have been prepared, and take its room out of this round."""
        found = _match(launch, self)
        if isinstance(found, Match) and found.node:
            cluster = found.home.cluster
            self.capacity.deduct(cluster, found.node, launch.needs.in_cluster(cluster).requests)
        return found

    def rules_for_new_node(self, launch: Launch) -> dict[str, tuple[NodeRule, ...]]:
        """Return what a new node must be like to take the engine, for each cluster in which one could."""
        if self.keeps(launch.engine) or (launch.replacement and launch.replacement.spare):
            return {}
        in_use = [(each, values_in_use(each, launch.others)) for each in launch.needs.constraints]
        on_clusters = [(each, used) for each, used in in_use if each.key == CLUSTER_FIELD]
        return {
            cluster: node_rules(in_use, cluster, numbers(nodes & self._passing(in_use)), self.catalogue)
            for cluster, nodes in self.catalogue.clusters.items()
            if all(passes(each, cluster, used) for each, used in on_clusters)
        }

    def _passing(self, in_use: Sequence[tuple[Constraint, Sequence[str | None]]]) -> Nodes:
        found = self.catalogue.everything
        for constraint, used in in_use:
            found &= self.catalogue.passing(constraint, used)
        return found


def held_nodes(catalogue: Catalogue, offers: Mapping[str, Offer]) -> dict[str, Nodes]:
    found: dict[str, Nodes] = {}
    for cluster, offer in offers.items():
        for engine, node in offer.held.items():
            if (number := catalogue.numbers.get((cluster, node))) is not None:
                found[engine] = found.get(engine, 0) | 1 << number
    return found


def taking_spares(offers: Mapping[str, Offer]) -> frozenset[str]:
    return frozenset(cluster for cluster, offer in offers.items() if offer.takes_spares)


def _match(launch: Launch, offers: Round) -> Match | Refusal:
    catalogue, capacity = offers.catalogue, offers.capacity
    if launch.replacement and offers.keeps(launch.engine):
        return Refusal(f"every free name has a kept volume; delete the claim of one, such as {launch.engine}")
    if holders := [cluster for cluster, engines in offers.volumes.items() if launch.engine in engines]:
        if answering := [cluster for cluster in holders if cluster in catalogue.clusters]:
            return Match(Home(engine=launch.engine, cluster=_best_cluster(launch, answering, capacity)), None)
        return volume_out_of_reach(launch.engine, {cluster: offers.absent[cluster] for cluster in holders})
    filters = list(_filters(launch, offers))
    fitting = catalogue.everything
    for rule in filters:
        fitting &= rule.passing
    if not fitting:
        return no_node(launch.engine, filters, catalogue, offers.absent)
    candidates = [name for name, nodes in catalogue.clusters.items() if nodes & fitting]
    cluster = _best_cluster(launch, candidates, capacity)
    fitting &= catalogue.clusters[cluster]
    number = _best_node(launch, cluster, fitting, offers)
    in_use = [(each, values_in_use(each, launch.others)) for each in launch.needs.constraints]
    rules = node_rules(in_use, cluster, chain([number], numbers(fitting & ~(1 << number))), catalogue)
    if launch.replacement:
        rules += _away_from_others(launch, cluster, number, catalogue)
    return Match(Home(engine=launch.engine, cluster=cluster, nodes=rules), catalogue.nodes[number][1])


def _away_from_others(launch: Launch, cluster: str, best: int, catalogue: Catalogue) -> tuple[NodeRule, ...]:
    """Keep a replacement off the nodes of the engines that stay, if another node fits.

    The scheduler would shun the node of the engine that is replaced just as much.
    """
    taken = {
        catalogue.numbers.get((cluster, spot.node or "")) for spot in launch.others if spot.cluster == cluster
    }
    hosts = sorted(
        filter(None, (catalogue.value(each, HOSTNAME_LABEL) for each in taken if each is not None))
    )
    if best in taken or not hosts:
        return ()
    return (NodeRule(key=HOSTNAME_LABEL, operator="NotIn", values=tuple(hosts)),)


def _filters(launch: Launch, offers: Round) -> Iterator[Filter]:
    needs, catalogue = launch.needs, offers.catalogue
    for constraint in needs.constraints:
        used = values_in_use(constraint, launch.others)
        yield Filter(f"fails {constraint.text}", catalogue.passing(constraint, used))
    own = [(pod, catalogue.clusters.get(cluster, 0)) for cluster, pod in needs.by_cluster.items()]
    passing: dict[str, Nodes] = {}
    for pod, among in (needs.pod, ~sum(nodes for _, nodes in own)), *own:
        for rule in _pod_filters(pod, offers, offers.held.get(launch.engine, 0)):
            passing[rule.reason] = passing.get(rule.reason, -1) & (rule.passing | ~among)
    yield from (Filter(reason, nodes) for reason, nodes in passing.items())
    if launch.replacement and launch.replacement.spare:
        current = sum(nodes for name, nodes in catalogue.clusters.items() if name in offers.taking_spares)
        yield Filter("is in a cluster that runs Underway 0.2.0", current)
    if launch.replacement and launch.replacement.own_node:
        yield Filter("has one of its other engines", ~_nodes_of_others(launch, catalogue))


def _nodes_of_others(launch: Launch, catalogue: Catalogue) -> Nodes:
    found = (catalogue.numbers.get((spot.cluster, spot.node or "")) for spot in launch.others)
    return sum({1 << number for number in found if number is not None})


def _pod_filters(needs: PodNeeds, offers: Round, held: Nodes) -> Iterator[Filter]:
    catalogue, capacity = offers.catalogue, offers.capacity
    for key, value in needs.selector.items():
        yield Filter(f"fails the nodeSelector {key}={value}", catalogue.having(key, value))
    if needs.terms:
        yield Filter("fails the node affinity", meeting(needs.terms, catalogue))
    for why, nodes in sorted(capacity.closed.items()):
        yield Filter(f"is {why}", ~nodes)
    yield from _taint_filters(needs, capacity)
    for resource, amount in needs.requests.items():
        reason = "has no room for another pod" if resource == "pods" else f"has too little {resource}"
        yield Filter(reason, capacity.with_room(resource, amount) | held)


def _taint_filters(needs: PodNeeds, capacity: Capacity) -> Iterator[Filter]:
    barring = [
        taint for taint in sorted(capacity.tainted) if not any(tolerates(t, taint) for t in needs.tolerations)
    ]
    for taint in barring[:_TAINTS_NAMED]:
        yield Filter(f"has the taint {taint}", ~capacity.tainted[taint])
    rest = 0
    for taint in barring[_TAINTS_NAMED:]:
        rest |= capacity.tainted[taint]
    if rest:
        yield Filter("has another taint", ~rest)


def _best_cluster(launch: Launch, clusters: Sequence[str], capacity: Capacity) -> str:
    engines = Counter(spot.cluster for spot in launch.others)

    def rank(cluster: str) -> tuple[bool, int, bool, int, float, float, str]:
        copies, _ = _scarcest(launch.needs.in_cluster(cluster), cluster, capacity)
        failures = launch.failures.get(cluster, 0)
        return (
            launch.replacement is not None and cluster != launch.replacement.cluster,
            engines[cluster],
            cluster == names.HUB,
            failures,
            -copies,
            -capacity.room(cluster, "memory"),
            cluster,
        )

    return min(clusters, key=rank)


def _best_node(launch: Launch, cluster: str, fitting: Nodes, offers: Round) -> int:
    apart = fitting & ~_nodes_of_others(launch, offers.catalogue)
    _, resource = _scarcest(launch.needs.in_cluster(cluster), cluster, offers.capacity)
    return offers.capacity.roomiest(apart or fitting, resource)


def _scarcest(needs: PodNeeds, cluster: str, capacity: Capacity) -> tuple[float, str]:
    """Return how many such engines the cluster has room for, and the resource that runs out first."""
    copies, resource = min(
        (capacity.room(cluster, each) / amount, each) for each, amount in needs.requests.items()
    )
    return copies, "memory" if copies == float("inf") else resource

"""This module chooses an engine's cluster and node. Its functions are pure, and change no offer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from underway.api import Home, names
from underway.clusters.placement.catalogue import Catalogue
from underway.clusters.placement.constraints import Spot, values_in_use
from underway.clusters.placement.narrowing import node_rules
from underway.clusters.placement.needs import Needs
from underway.clusters.placement.node_sets import Nodes, numbers
from underway.clusters.placement.refusals import Absence, Refusal, Sieve, no_node, volume_out_of_reach
from underway.clusters.placement.stock import Stock

_TAINTS_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Round:
    """A round holds what the clusters have answered."""

    catalogue: Catalogue
    stock: Stock
    absent: Mapping[str, Absence]
    volumes: Mapping[str, frozenset[str]]
    """This maps each open cluster to the engines that have a volume there, as last offered."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A launch is an engine that needs a place."""

    engine: str
    needs: Needs
    others: Sequence[Spot]
    failures: Mapping[str, int]
    """This counts, for each cluster, the sub-domain's launches that have lately been given up there."""


@dataclass(frozen=True)
class Match:
    home: Home
    node: str | None
    """The engine takes this node's room. The node is None if the engine's volume decides."""


def match(launch: Launch, offers: Round) -> Match | Refusal:
    """Find the engine a place. The catalogue must be prepared for the launch's constraints and selector."""
    catalogue, stock = offers.catalogue, offers.stock
    if holders := [cluster for cluster, engines in offers.volumes.items() if launch.engine in engines]:
        if answering := [cluster for cluster in holders if cluster in catalogue.clusters]:
            return Match(Home(engine=launch.engine, cluster=_best_cluster(launch, answering, stock)), None)
        return volume_out_of_reach(launch.engine, {cluster: offers.absent[cluster] for cluster in holders})
    sieves = list(_sieves(launch, catalogue, stock))
    fitting = catalogue.everything
    for sieve in sieves:
        fitting &= sieve.passing
    if not fitting:
        return no_node(launch.engine, sieves, catalogue, offers.absent)
    cluster = _best_cluster(
        launch, [name for name, nodes in catalogue.clusters.items() if nodes & fitting], stock
    )
    fitting &= catalogue.clusters[cluster]
    number = _best_node(launch, cluster, fitting, offers)
    in_use = [(each, values_in_use(each, launch.others)) for each in launch.needs.constraints]
    rules = node_rules(in_use, cluster, chain([number], numbers(fitting & ~(1 << number))), catalogue)
    return Match(Home(engine=launch.engine, cluster=cluster, nodes=rules), catalogue.nodes[number][1])


def _sieves(launch: Launch, catalogue: Catalogue, stock: Stock) -> Iterator[Sieve]:
    needs = launch.needs
    for constraint in needs.constraints:
        yield Sieve(
            f"fails {constraint.text}",
            catalogue.passing(constraint, values_in_use(constraint, launch.others)),
        )
    for key, value in needs.selector.items():
        yield Sieve(f"fails the nodeSelector {key}={value}", catalogue.having(key, value))
    for why, nodes in sorted(stock.closed.items()):
        yield Sieve(f"is {why}", ~nodes)
    yield from _taint_sieves(needs, stock)
    for resource, amount in needs.requests.items():
        reason = "has no room for another pod" if resource == "pods" else f"has too little {resource}"
        yield Sieve(reason, stock.with_room(resource, amount))


def _taint_sieves(needs: Needs, stock: Stock) -> Iterator[Sieve]:
    barring = [
        taint for taint in sorted(stock.tainted) if not any(t.tolerates(taint) for t in needs.tolerations)
    ]
    for taint in barring[:_TAINTS_NAMED]:
        yield Sieve(f"has the taint {taint}", ~stock.tainted[taint])
    rest = 0
    for taint in barring[_TAINTS_NAMED:]:
        rest |= stock.tainted[taint]
    if rest:
        yield Sieve("has another taint", ~rest)


def _best_cluster(launch: Launch, clusters: Sequence[str], stock: Stock) -> str:
    engines = Counter(spot.cluster for spot in launch.others)

    def rank(cluster: str) -> tuple[int, bool, int, float, float, str]:
        copies, _ = _scarcest(launch.needs, cluster, stock)
        failures = launch.failures.get(cluster, 0)
        return (
            engines[cluster],
            cluster == names.HUB,
            failures,
            -copies,
            -stock.room(cluster, "memory"),
            cluster,
        )

    return min(clusters, key=rank)


def _best_node(launch: Launch, cluster: str, fitting: Nodes, offers: Round) -> int:
    apart = fitting
    for spot in launch.others:
        if (number := offers.catalogue.numbers.get((spot.cluster, spot.node or ""))) is not None:
            apart &= ~(1 << number)
    _, resource = _scarcest(launch.needs, cluster, offers.stock)
    return offers.stock.roomiest(apart or fitting, resource)


def _scarcest(needs: Needs, cluster: str, stock: Stock) -> tuple[float, str]:
    """Return how many such engines the cluster has room for, and the resource that runs out first."""
    copies, resource = min(
        (stock.room(cluster, each) / amount, each) for each, amount in needs.requests.items()
    )
    return copies, "memory" if copies == float("inf") else resource

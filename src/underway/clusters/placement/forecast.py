"""This module forecasts the queue's advice, for a plan. It holds room only in its own copy of the offers."""

from collections.abc import Mapping

from underway.clusters.link.messages import Offer
from underway.clusters.placement.capacity import Capacity
from underway.clusters.placement.catalogue import Catalogue
from underway.clusters.placement.constraints import Spot
from underway.clusters.placement.interface import Advice, Demand, Placed
from underway.clusters.placement.matching import Launch, Match, Round, held_nodes, taking_spares
from underway.clusters.placement.needs import needs_of
from underway.clusters.placement.pods import Amounts
from underway.clusters.placement.refusals import Absence
from underway.clusters.placement.surplus import surplus_ranks
from underway.core import Refused


class Forecast:
    def __init__(self, made: Mapping[str, Offer], closed: Mapping[str, str]) -> None:
        """Start from the offers that were `made`. `closed` says why each other cluster has made none."""
        self._labels = {cluster: {n.name: n.labels for n in offer.nodes} for cluster, offer in made.items()}
        catalogue = Catalogue(self._labels)
        self._round = Round(
            catalogue=catalogue,
            capacity=Capacity(catalogue, made),
            absent={cluster: Absence("takes no new engine", why) for cluster, why in closed.items()},
            volumes={cluster: frozenset(offer.volumes) for cluster, offer in made.items()},
            held=held_nodes(catalogue, made),
            taking_spares=taking_spares(made),
        )
        self._matches: dict[str, Match] = {}
        self._requests: dict[str, Amounts] = {}

    def advise(self, demand: Demand) -> Advice:
        surplus = len(demand.placed) > demand.settings.engines
        if not (demand.next or surplus):
            return Advice()
        try:
            needs = needs_of(demand.settings)
        except Refused as error:
            return Advice(refusal=str(error))
        spots = [Spot(each.engine, each.cluster, each.node, self._labels_at(each)) for each in demand.placed]
        ranks = surplus_ranks(needs.constraints, spots) if surplus else None
        if demand.next is None:
            return Advice(surplus=ranks)
        launch = Launch(
            engine=demand.next, needs=needs, others=spots, failures={}, replacement=demand.replacement
        )
        launch = self._round.named(launch)
        if launch.engine not in self._matches:
            for _ in self._round.prepare(needs):
                pass
            found = self._round.place(launch)
            if not isinstance(found, Match):
                return Advice(refusal=found.sentence, surplus=ranks)
            self._matches[launch.engine] = found
            self._requests[launch.engine] = needs.in_cluster(found.home.cluster).requests
        return Advice(home=self._matches[launch.engine].home, surplus=ranks)

    def vacate(self, engine: str) -> None:
        """Give back the room of an engine that this forecast has placed."""
        if (match := self._matches.pop(engine, None)) and match.node:
            freed = {resource: -amount for resource, amount in self._requests.pop(engine).items()}
            self._round.capacity.deduct(match.home.cluster, match.node, freed)

    def node_of(self, engine: str) -> str | None:
        """Guess the engine's node, though the scheduler has the last word.

        Return None if a volume decides.
        """
        return self._matches[engine].node if engine in self._matches else None

    def has_volume(self, engine: str, cluster: str) -> bool:
        return engine in self._round.volumes.get(cluster, ())

    def _labels_at(self, placed: Placed) -> Mapping[str, str] | None:
        return self._labels.get(placed.cluster, {}).get(placed.node or "")

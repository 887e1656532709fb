"""This module forecasts the queue's advice, for a plan. It holds room only in its own copy of the offers."""

from collections.abc import Mapping
from itertools import chain

from underway.clusters.link import Offer
from underway.clusters.placement.catalogue import Catalogue
from underway.clusters.placement.constraints import Spot
from underway.clusters.placement.interface import Advice, Demand
from underway.clusters.placement.matching import Launch, Match, Round, match
from underway.clusters.placement.needs import needs_of
from underway.clusters.placement.refusals import Absence
from underway.clusters.placement.spare import spare_ranks
from underway.clusters.placement.stock import Stock
from underway.core import Refused


class Forecast:
    def __init__(self, made: Mapping[str, Offer], closed: Mapping[str, str]) -> None:
        """`closed` says of the other clusters why they make no offer."""
        self._labels = {cluster: {n.name: n.labels for n in offer.nodes} for cluster, offer in made.items()}
        catalogue = Catalogue(self._labels)
        self._round = Round(
            catalogue=catalogue,
            stock=Stock(catalogue, made),
            absent={cluster: Absence("takes no new engine", why) for cluster, why in closed.items()},
            volumes={cluster: frozenset(offer.volumes) for cluster, offer in made.items()},
        )
        self._matches: dict[str, Match] = {}

    def advise(self, demand: Demand) -> Advice:
        surplus = len(demand.placed) > demand.settings.engines
        if not (demand.next or surplus):
            return Advice()
        try:
            needs = needs_of(demand.settings)
        except Refused as error:
            return Advice(refusal=str(error))
        spots = [
            Spot(
                each.engine, each.cluster, each.node, self._labels.get(each.cluster, {}).get(each.node or "")
            )
            for each in demand.placed
        ]
        spare = spare_ranks(needs.constraints, spots) if surplus else None
        if demand.next is None:
            return Advice(spare=spare)
        found = self._matches.get(demand.next) or self._match(
            Launch(engine=demand.next, needs=needs, others=spots, failures={})
        )
        return (
            Advice(refusal=found, spare=spare)
            if isinstance(found, str)
            else Advice(home=found.home, spare=spare)
        )

    def node_of(self, engine: str) -> str | None:
        """Guess the engine's node, though the scheduler has the last word.

        Return None if a volume decides.
        """
        return self._matches[engine].node if engine in self._matches else None

    def has_volume(self, engine: str, cluster: str) -> bool:
        return engine in self._round.volumes.get(cluster, ())

    def _match(self, launch: Launch) -> Match | str:
        catalogue, needs = self._round.catalogue, launch.needs
        for _ in chain(*map(catalogue.sift, needs.constraints), *map(catalogue.index, needs.selector)):
            pass
        if not isinstance(found := match(launch, self._round), Match):
            return found.sentence
        if found.node:
            self._round.stock.deduct(found.home.cluster, found.node, needs.requests)
        self._matches[launch.engine] = found
        return found

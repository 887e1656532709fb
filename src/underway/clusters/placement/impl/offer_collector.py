"""This module asks the clusters for their offers, and remembers each cluster's last offer."""

import asyncio
import logging
from collections.abc import Mapping

from underway.api import EngineSpec
from underway.clusters.link.messages import Offer
from underway.clusters.placement.capacity import Capacity
from underway.clusters.placement.catalogue import Catalogue, NodeLabels
from underway.clusters.placement.interface import ROLE, OfferSource
from underway.clusters.placement.matching import Round, held_nodes, taking_spares
from underway.clusters.placement.refusals import Absence
from underway.core import Refused, Unavailable

Unplaced = dict[str, dict[str, EngineSpec]]
"""This maps each cluster to the engines that want a new node in it."""

DEADLINE_S = 3.0
_NO_OFFER = "has made no offer"
_MAX_DETAIL_LENGTH = 200


class OfferCollector:
    def __init__(self, offer_source: OfferSource) -> None:
        self._offer_source = offer_source
        self._labels: dict[str, NodeLabels] = {}
        self._catalogue = Catalogue({})
        self._volumes: dict[str, frozenset[str]] = {}

    def labels(self, cluster: str, node: str | None) -> Mapping[str, str] | None:
        return self._labels.get(cluster, {}).get(node or "")

    def is_open(self, cluster: str) -> bool:
        return self._offer_source.clusters().get(cluster) == ""

    async def collect(self, unplaced: Unplaced) -> Round:
        asked = [cluster for cluster, closed in self._offer_source.clusters().items() if not closed]
        asking = (self._ask(cluster, unplaced.get(cluster, {})) for cluster in asked)
        answers = dict(zip(asked, await asyncio.gather(*asking), strict=True))
        # A cluster may have closed, or gone, while the slowest was awaited.
        clusters = self._offer_source.clusters()
        for gone in self._labels.keys() - clusters.keys():
            del self._labels[gone], self._volumes[gone]
        offers, absent = {}, {}
        for cluster, closed in sorted(clusters.items()):
            answer = answers.get(cluster, Absence(_NO_OFFER, "it has only just opened"))
            if closed:
                absent[cluster] = Absence("takes no new engine", closed)
            elif isinstance(answer, Absence):
                absent[cluster] = answer
            else:
                offers[cluster] = answer
        labels = {cluster: self._labels[cluster] for cluster in offers}
        if not self._catalogue.serves(labels):
            self._catalogue = Catalogue(labels)
        volumes = {cluster: engines for cluster, engines in self._volumes.items() if not clusters[cluster]}
        return Round(
            catalogue=self._catalogue,
            capacity=Capacity(self._catalogue, offers),
            absent=absent,
            volumes=volumes,
            held=held_nodes(self._catalogue, offers),
            taking_spares=taking_spares(offers),
        )

    async def _ask(self, cluster: str, unplaced: dict[str, EngineSpec]) -> Offer | Absence:
        try:
            async with asyncio.timeout(DEADLINE_S):
                offer = await self._offer_source.offer(cluster, unplaced)
        except TimeoutError:
            return Absence(_NO_OFFER, f"no answer within {DEADLINE_S:.0f} s")
        except (Unavailable, Refused) as error:
            return Absence(_NO_OFFER, str(error)[:_MAX_DETAIL_LENGTH])
        except Exception:  # one cluster's bug must not stop the others
            logging.getLogger(ROLE).exception(
                "asking %s for its offer crashed", cluster, extra={"cluster": cluster}
            )
            return Absence(_NO_OFFER, "asking for it crashed; see the masters' log")
        self._labels[cluster] = {node.name: node.labels for node in offer.nodes}
        self._volumes[cluster] = frozenset(offer.volumes)
        return offer

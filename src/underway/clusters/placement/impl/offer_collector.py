"""This module asks the clusters for their offers, and remembers each cluster's last offer."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass

from underway.clusters.link import Offer
from underway.clusters.placement.catalogue import Catalogue, NodeLabels
from underway.clusters.placement.interface import ROLE, OfferSource
from underway.clusters.placement.refusals import Absence
from underway.core import Refused, Unavailable

DEADLINE_S = 3.0
_NO_OFFER = "has made no offer"
_MAX_DETAIL_LENGTH = 200


@dataclass(frozen=True)
class Answers:
    offers: Mapping[str, Offer]
    catalogue: Catalogue
    absent: Mapping[str, Absence]
    volumes: Mapping[str, frozenset[str]]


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

    async def collect(self) -> Answers:
        asked = [cluster for cluster, closed in self._offer_source.clusters().items() if not closed]
        answers = dict(zip(asked, await asyncio.gather(*map(self._ask, asked)), strict=True))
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
        return Answers(offers, self._catalogue, absent, volumes)

    async def _ask(self, cluster: str) -> Offer | Absence:
        try:
            async with asyncio.timeout(DEADLINE_S):
                offer = await self._offer_source.offer(cluster)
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

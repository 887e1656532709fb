"""This module presents the clusters and their offers to the launch queue."""

from collections.abc import Mapping

from underway.api import EngineSpec, names
from underway.clusters.link import Agents
from underway.clusters.link.messages import MakeOffer, Offer


class AgentsOfferSource:
    def __init__(self, agents: Agents) -> None:
        self._agents = agents

    def clusters(self) -> Mapping[str, str]:
        return {cluster: self._closed(cluster) for cluster in (names.HUB, *self._agents.members())}

    async def offer(self, cluster: str, unplaced: dict[str, EngineSpec] | None = None) -> Offer:
        return await self._agents.ask(cluster, MakeOffer(unplaced), Offer)

    def _closed(self, cluster: str) -> str:
        if (fate := self._agents.fate(cluster)) != "staying":
            return f"it is {fate}"
        if (about := self._agents.about(cluster)) is None:
            return "its agent is not connected"
        return "its gateway has no address" if self._agents.members() and about.gateway is None else ""

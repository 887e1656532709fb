"""This module remembers what one sub-domain has moved off the gateways that are leaving."""

import asyncio
import contextlib
from collections.abc import Mapping

from underway.api import Record
from underway.availability.snapshot import Departure
from underway.clusters.link import Agents, Heard
from underway.clusters.link.messages import Redial
from underway.core import Refused, Unavailable

_REDIAL_S = 1.0
"""Clients may be held meanwhile."""


class Departures:
    def __init__(self, agents: Agents) -> None:
        self._agents = agents
        self._leaving: set[str] = set()
        self._passage = ""
        self._redialled: set[str] = set()

    def present(self, record: Record, heard: Mapping[str, Heard], routed_passage: str) -> Departure | None:
        agents = self._agents
        abouts = map(agents.about, record.clusters if agents.members() else ())
        before, self._leaving = (
            self._leaving,
            {pod for each in abouts if each for pod in each.routers.leaving},
        )
        if new := self._leaving - before:
            self._passage, self._redialled = max(new), set()
        if not self._leaving:
            return None
        able = (each for each in record.members if each in heard and heard[each].report.current_agent)
        staying = tuple(each for each in able if each not in self._redialled)
        return Departure(self._passage, staying, routed=routed_passage == self._passage)

    async def redial(self, call: Redial, record: Record) -> None:
        """Try once. A link that has not moved breaks when the gateway ends, and is then dialled anyway."""
        self._redialled.add(call.engine)
        with contextlib.suppress(Unavailable, Refused, TimeoutError):
            async with asyncio.timeout(_REDIAL_S):
                await self._agents.call(record.cluster_of(call.engine) or "", call)

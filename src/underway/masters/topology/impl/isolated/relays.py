"""These classes stand in for the masters' other parts, for a role that runs in a process of its own."""

import math
from collections.abc import Mapping, Sequence, Set
from typing import TypeVar

from underway.api import Record, Subdomain
from underway.clusters.link import Fate, Heard
from underway.clusters.link.messages import AgentReport, Call
from underway.clusters.placement import Advice, Demand
from underway.core import Clock
from underway.core.isolation import Channel
from underway.datasets.operator import Engines
from underway.masters.topology.impl.isolated.messages import Relay, RoleInput

T = TypeVar("T")

_DRIFT_S = 0.0001


class RelayedAgents:
    def __init__(self, channel: Channel[RoleInput], clock: Clock) -> None:
        self._channel = channel
        self._clock = clock
        self._view = channel.theirs.agents
        self._offset_s = math.inf
        self._heard: dict[tuple[str, str], tuple[float, Heard]] = {}

    def refresh(self) -> None:
        """Take in the latest view, and convert the time of each report to this process's clock, once."""
        view = self._view = self._channel.theirs.agents
        # The quickest of the views tells how the clocks differ. A later one may have waited in a buffer.
        if self._channel.present:
            self._offset_s = min(self._offset_s + _DRIFT_S, self._clock.now() - view.now)
        before, self._heard = self._heard, {}
        for each in view.heard:
            known = before.get(key := (each.cluster, each.report.engine))
            own = Heard(each.report, each.cluster, each.at + self._offset_s)
            self._heard[key] = known if known and known[0] == each.at else (each.at, own)

    def connections(self) -> Mapping[str, int]:
        return self._view.connections

    def about(self, cluster: str) -> AgentReport | None:
        return self._view.abouts.get(cluster)

    def members(self) -> Sequence[str]:
        return self._view.members

    def fate(self, cluster: str) -> Fate:
        return self._view.fates.get(cluster, "staying")

    def unheard(self) -> Set[str]:
        return self._view.unheard

    def reports(self, subdomain: str) -> Sequence[Heard]:
        return [heard for _, heard in self._heard.values()]

    def engines(self, record: Record) -> Mapping[str, Heard]:
        found = ((home.engine, self._heard.get((home.cluster, home.engine))) for home in record.homes)
        return {engine: known[1] for engine, known in found if known}

    async def call(self, cluster: str, call: Call) -> None:
        await self._channel.call(Relay(cluster, call, answered=False))

    async def ask(self, cluster: str, call: Call, answer: type[T]) -> T:
        return await self._channel.ask(Relay(cluster, call, answered=True), answer)


class RelayedLaunches:
    def __init__(self, channel: Channel[RoleInput]) -> None:
        self._channel = channel
        self.demand: tuple[int, Demand | None] = 0, None
        self.failure: tuple[int, str, str] | None = None

    def want(self, subdomain: str, demand: Demand | None) -> Advice:
        if demand != self.demand[1]:
            self.demand = self.demand[0] + 1, demand
            self._channel.wake()
        advice = self._channel.theirs.advice
        return advice[1] if advice and advice[0] == self.demand[0] else Advice()

    def failed(self, subdomain: str, engine: str, why: str) -> None:
        self.failure = self.demand[0], engine, why


class RelayedDatasets:
    """This class only passes on the state of the engines to the datasets' operators.

    The resource operator starts and stops those operators.
    """

    running = False

    def __init__(self) -> None:
        self.engines: Engines | None = None

    async def follow(self, subdomain: Subdomain, engines: Engines) -> None:
        self.engines = engines

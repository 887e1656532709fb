"""This module defines the two ends of the link."""

from collections.abc import AsyncIterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from underway.api import ClusterState, Record
from underway.clusters.link.datasets import DatasetNews
from underway.clusters.link.messages import AgentReport, Call, EngineGone, EngineReport
from underway.core.web import Socket

T = TypeVar("T")

LINK_PATH = "/v1/link"

Fate = Literal["staying", "leaving", "terminating", "forgotten"]
"""A cluster's fate decides what becomes of its engines.

They move out of a leaving cluster where they can, must move out of a terminating one, and are written off in
a forgotten one.
"""


@dataclass(frozen=True)
class Heard:
    report: EngineReport
    cluster: str
    at: float
    """The report arrived at this time on the masters' own clock."""


class Agents(Protocol):
    """This is the masters' view of the agents."""

    def connections(self) -> Mapping[str, int]:
        """Map each cluster whose agent is connected to a number that is new for each connection."""

    def about(self, cluster: str) -> AgentReport | None:
        """Return what the cluster's agent says of itself, or None while the agent is away."""

    def members(self) -> Sequence[str]:
        """List every registered cluster. The hub is not one of them."""

    def fate(self, cluster: str) -> Fate: ...

    def engines(self, record: Record) -> Mapping[str, Heard]:
        """Return each engine's last report, from its home cluster only. A silence removes no report."""

    def reports(self, subdomain: str) -> Sequence[Heard]:
        """Return every cluster's reports of the sub-domain's engines, whether it is their home or not."""

    def unheard(self) -> Set[str]:
        """Return the clusters that a new leader still expects to hear from.

        Their silence means even less than usual.
        """

    async def call(self, cluster: str, call: Call) -> None:
        """Make a call to the cluster's agent. By the time that it returns, `engines` shows its effect."""

    async def ask(self, cluster: str, call: Call, answer: type[T]) -> T: ...


class AllAgents(Agents, Protocol):
    """This wider view is for code that passes the news on to each sub-domain's roles."""

    def changes(self) -> AsyncIterator[str | None]:
        """Yield each sub-domain that there is news of, or None if the news is of a cluster."""

    def repeats(self) -> AsyncIterator[str]:
        """Yield each sub-domain with a report that is no news: only time and positions have moved."""

    def dataset_news(self) -> AsyncIterator[DatasetNews]: ...


class Links(AllAgents, Protocol):
    """This widest view is for the code that decides which agents are let in."""

    async def serve(self, cluster: str, socket: Socket) -> None:
        """Attend to an agent whose identity has been checked, until it leaves."""

    async def disconnect(self, cluster: str) -> None: ...

    def note_state(self, cluster: str, state: ClusterState | None) -> None: ...

    def cluster_news(self) -> AsyncIterator[str]:
        """Yield each cluster whose agent has come, gone, or said something new of itself."""


class Site(Protocol):
    """A site is one cluster, as the agent's end of the link sees it."""

    def about(self) -> AgentReport: ...

    def engines(self) -> Sequence[str]: ...

    def report(self, engine: str) -> EngineReport | EngineGone: ...

    def changes(self) -> AsyncIterator[str]:
        """Yield each engine that there is news of."""

    def take_repeats(self) -> Sequence[str]:
        """Return the engines that have been probed since the last call, and were found unchanged."""

    def dataset_news(self) -> AsyncIterator[DatasetNews]: ...

    async def perform(self, call: Call) -> object:
        """Carry out the call. Return the answer, or a notice of the effect, or None."""

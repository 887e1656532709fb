"""The two ends of the link."""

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
"""Of a cluster. Engines leave it where they can; or must; or are written off."""


@dataclass(frozen=True)
class Heard:
    report: EngineReport
    cluster: str
    at: float
    """On the masters' own clock."""


class Agents(Protocol):
    """The agents, as the masters see them."""

    def connections(self) -> Mapping[str, int]:
        """The clusters whose agents are here, each with a number that is new for each connection."""

    def about(self, cluster: str) -> AgentReport | None:
        """None while the agent is away."""

    def members(self) -> Sequence[str]:
        """Every registered cluster. The hub is none."""

    def fate(self, cluster: str) -> Fate: ...

    def engines(self, record: Record) -> Mapping[str, Heard]:
        """The last word on each engine, from its home and nowhere else. A silence removes nothing."""

    def reports(self, subdomain: str) -> Sequence[Heard]:
        """Whatever any cluster says that it has of the sub-domain, at home or not."""

    def unheard(self) -> Set[str]:
        """The clusters that a new leader still expects to hear from. Their silence means even less."""

    async def call(self, cluster: str, call: Call) -> None:
        """By the time that it returns, `engines` shows the call's effect."""

    async def ask(self, cluster: str, call: Call, answer: type[T]) -> T: ...


class AllAgents(Agents, Protocol):
    """For those who pass on the news to each sub-domain's roles."""

    def changes(self) -> AsyncIterator[str | None]:
        """Each sub-domain that there is news of. None where the news is of a cluster."""

    def repeats(self) -> AsyncIterator[str]:
        """Each sub-domain with a report that is no news: only time and positions have moved."""

    def dataset_news(self) -> AsyncIterator[DatasetNews]: ...


class Lines(AllAgents, Protocol):
    """For the one who decides which agents are let in."""

    async def serve(self, cluster: str, socket: Socket) -> None:
        """Attend to an agent whose identity has been checked, until it leaves."""

    async def hang_up(self, cluster: str) -> None: ...

    def note_state(self, cluster: str, state: ClusterState | None) -> None: ...

    def cluster_news(self) -> AsyncIterator[str]:
        """Each cluster whose agent has come, gone, or said something new of itself."""


class Site(Protocol):
    """One cluster, as its end of the link sees it."""

    def about(self) -> AgentReport: ...

    def engines(self) -> Sequence[str]: ...

    def report(self, engine: str) -> EngineReport | EngineGone: ...

    def changes(self) -> AsyncIterator[str]:
        """Every engine, then each that there is news of."""

    def take_repeats(self) -> Sequence[str]:
        """The engines that have been probed since the last call, and found as they were."""

    def dataset_news(self) -> AsyncIterator[DatasetNews]: ...

    async def perform(self, call: Call) -> object:
        """Returns the answer, or a notice of the effect, or None."""

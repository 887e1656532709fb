"""The two ends of the link."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from underway.link.messages import (
    Call,
    DatasetNews,
    DatasetReport,
    EngineGone,
    EngineReport,
    LookAtDataset,
    Notice,
)

LINK_PATH = "/v1/link"


@dataclass(frozen=True)
class Heard:
    report: EngineReport
    cluster: str
    at: float
    """On the masters' own clock."""


class Agents(Protocol):
    """The agents, as the masters see them."""

    def connection(self, cluster: str) -> int | None:
        """A number that is new for each connection. None while the agent is away."""

    def engines(self, subdomain: str) -> Mapping[str, Heard]:
        """The last word on each engine. It outlasts the connection: a silence removes nothing."""

    def changes(self) -> AsyncIterator[str | None]:
        """Each sub-domain that there is news of. None when an agent has come or gone."""

    async def call(self, cluster: str, call: Call) -> None:
        """By the time that it returns, `engines` shows the call's effect."""

    async def look(self, cluster: str, call: LookAtDataset) -> DatasetReport:
        """One at a time for each dataset."""

    def dataset_news(self) -> AsyncIterator[DatasetNews]: ...


class Site(Protocol):
    """One cluster, as its end of the link sees it."""

    def engines(self) -> Sequence[str]: ...

    def report(self, engine: str) -> EngineReport | EngineGone: ...

    def changes(self) -> AsyncIterator[str]:
        """Every engine, then each that there is news of."""

    def dataset_news(self) -> AsyncIterator[DatasetNews]: ...

    async def perform(self, call: Call) -> Notice | None: ...

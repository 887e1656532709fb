"""The two halves: one in the masters, and one in each agent."""

from collections.abc import AsyncIterator
from typing import Protocol

from underway.api import Subdomain
from underway.clusters.link import DatasetCall, DatasetNews, DatasetReport
from underway.datasets.operator.situation import Engines


class DatasetFollowers(Protocol):
    """The operators of one sub-domain's datasets, as the subdomain-operator needs them."""

    @property
    def running(self) -> bool:
        """Whether there is any."""

    async def follow(self, subdomain: Subdomain, engines: Engines) -> None:
        """Run one for each dataset, and tell them of the engines. They rest once the record has moved on."""


class DatasetOperators(DatasetFollowers, Protocol):
    def look_again(self, dataset: str) -> None: ...

    async def retry(self, dataset: str | None) -> list[str]:
        """End the backoff of that dataset, or of all. Returns those that had failed."""

    async def stop(self) -> None: ...


class Loaders(Protocol):
    """The loaders of one cluster."""

    async def perform(self, call: DatasetCall) -> DatasetReport | bytes | None: ...

    def news(self) -> AsyncIterator[DatasetNews]: ...

"""This module defines the interfaces of this package's halves: one in the masters, and one in each agent."""

from collections.abc import AsyncIterator
from typing import Protocol

from underway.api import Subdomain
from underway.clusters.link import DatasetCall, DatasetNews, DatasetReport
from underway.datasets.operator.situation import Engines


class DatasetFollowers(Protocol):
    """This is the subdomain-operator's view of the operators of one sub-domain's datasets."""

    @property
    def running(self) -> bool:
        """Return whether any operator is running."""

    async def follow(self, subdomain: Subdomain, engines: Engines) -> None:
        """Run an operator for each dataset, and tell them all of the engines.

        They rest once the record has moved on.
        """


class DatasetOperators(DatasetFollowers, Protocol):
    def look_again(self, dataset: str) -> None: ...

    async def retry(self, dataset: str | None) -> list[str]:
        """End the backoff of that dataset, or of all. Return the datasets that had failed."""

    async def stop(self) -> None: ...


class Loaders(Protocol):
    """This interface runs the loaders of one cluster."""

    async def perform(self, call: DatasetCall) -> DatasetReport | bytes | None: ...

    def news(self) -> AsyncIterator[DatasetNews]: ...

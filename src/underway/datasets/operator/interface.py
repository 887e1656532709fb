"""This module defines what the masters may ask of a sub-domain's dataset operators."""

from typing import Protocol

from underway.api import Subdomain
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

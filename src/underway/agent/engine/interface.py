"""This module defines the interface to the engines of one cluster."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from underway.api import Forced
from underway.clusters.link import EngineCall, EngineGone, EngineReport, Recalled


class Engines(Protocol):
    def names(self) -> Sequence[str]: ...

    def report(self, engine: str) -> EngineReport | EngineGone: ...

    def take_repeats(self) -> Sequence[str]:
        """Return the engines that were probed since the last call and found unchanged.

        `changes` omits them.
        """

    def changes(self) -> AsyncIterator[str]:
        """Yield every engine, and then each one of which there is news."""

    async def force(self, engine: str, forced: Forced) -> None:
        """Store a failover that a person has forced.

        The hub's calls count as late until the hub has adopted that decision.
        """

    def forced(self) -> Sequence[EngineReport]:
        """Return the reports of the engines whose forced failover the hub has not adopted yet."""

    async def recall_credentials(self, subdomain: str) -> Recalled: ...

    async def perform(self, call: EngineCall) -> None:
        """Carry out a call. Raise `Refused` if the call is late, or is meant for an earlier process."""

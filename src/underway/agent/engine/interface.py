"""The engines of one cluster."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from underway.api import Forced
from underway.clusters.link import EngineCall, EngineGone, EngineReport, Recalled


class Engines(Protocol):
    def names(self) -> Sequence[str]: ...

    def report(self, engine: str) -> EngineReport | EngineGone: ...

    def take_repeats(self) -> Sequence[str]:
        """Those that have been probed since the last call, and found as they were. `changes` omits that."""

    def changes(self) -> AsyncIterator[str]:
        """Every engine, then each that there is news of."""

    async def force(self, engine: str, forced: Forced) -> None:
        """Store a person's decision. From then on the hub's calls are late, until it has adopted that."""

    def forced(self) -> Sequence[EngineReport]:
        """Those for which it has not."""

    async def recall_credentials(self, subdomain: str) -> Recalled: ...

    async def perform(self, call: EngineCall) -> None:
        """Refused where the call is late, or meant for an earlier process."""

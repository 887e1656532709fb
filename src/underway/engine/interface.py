"""The engines of one cluster."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from underway.link import EngineCall, EngineGone, EngineReport


class Engines(Protocol):
    def names(self) -> Sequence[str]: ...

    def report(self, engine: str) -> EngineReport | EngineGone: ...

    def changes(self) -> AsyncIterator[str]:
        """Every engine, then each that there is news of."""

    async def perform(self, call: EngineCall) -> None:
        """Refused where the call is late, or meant for an earlier process."""

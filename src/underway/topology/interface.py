"""What people may ask of the leading masters."""

from typing import Protocol

from msgspec import Struct

from underway.launch import QueueEntry


class LiveEngine(Struct, frozen=True):
    """Figures that change too often to be kept in a resource."""

    age_s: float
    """Since the engine was last probed."""
    position: int | None
    lag: int | None
    """How far it is behind the active, in the driver's unit. None where that is not known."""


class Accepted(Struct, frozen=True):
    """A request is in the record. Its outcome will be there too."""

    revision: int
    target: str


class Subdomains(Protocol):
    def live(self) -> dict[str, LiveEngine]: ...

    def queue(self) -> list[QueueEntry]: ...

    async def switch_over(self, subdomain: str, target: str | None) -> Accepted: ...

    async def fail_over(
        self, subdomain: str, target: str | None, accept_loss: bool, site_down: bool
    ) -> Accepted: ...

    async def reseed(self, subdomain: str, engine: str) -> list[str]:
        """Returns the engines that were given an order, as `retry` does."""

    async def retry(self, subdomain: str, engine: str | None, dataset: str | None) -> list[str]:
        """With neither, all of both. A dataset is returned as s1/pricing."""

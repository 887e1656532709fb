"""The routers of one cluster, as the agent sees them."""

from typing import Protocol

from underway.clusters.link import RouterCall, RoutersReport


class Routers(Protocol):
    async def perform(self, call: RouterCall) -> None:
        """A slow router is not waited for."""

    async def read_from_active(self, subdomain: str) -> None:
        """Lead the read Service where the sub-domain's own leads."""

    def report(self) -> RoutersReport: ...

    def knows(self, subdomain: str) -> bool: ...

    def detours(self, subdomain: str) -> dict[str, str]:
        """Where this cluster's engines reach those of the sub-domain that are elsewhere."""

    async def clear(self) -> None:
        """Remove every route and tunnel, and take no new one."""

"""This module defines the agent's interface to the routers of one cluster."""

from typing import Protocol

from underway.clusters.link import RouterCall, RoutersReport


class Routers(Protocol):
    async def perform(self, call: RouterCall) -> None:
        """Carry out the call, without waiting for a slow router."""

    async def read_from_active(self, subdomain: str) -> None:
        """Point the read Service at the engine that the sub-domain's own Service leads to."""

    def report(self) -> RoutersReport: ...

    def knows(self, subdomain: str) -> bool: ...

    def detours(self, subdomain: str) -> dict[str, str]:
        """Return the addresses at which this cluster's engines reach the sub-domain's remote engines."""

    async def clear(self) -> None:
        """Remove every route and tunnel, and take no new one."""

"""The routers of one cluster, as the agent sees them."""

from typing import Protocol


class Routers(Protocol):
    async def set_route(
        self, subdomain: str, identity: str, revision: int, address: str | None, service_port: int
    ) -> None:
        """Send the sub-domain's clients to `address`, or hold them. A slow router is not waited for."""

    async def drop_route(self, subdomain: str) -> None: ...

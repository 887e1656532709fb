"""This module carries out the masters' calls on the routes and the tunnels."""

from msgspec.structs import replace

from underway.api import names
from underway.clusters.link import (
    DropRoute,
    RouterCall,
    RoutersReport,
    SetPassages,
    SetPeers,
    SetReaders,
    SetRoute,
)
from underway.router.impl.fleet import Fleet
from underway.router.impl.table import RouteTable
from underway.router.impl.tunnel_table import TunnelTable


class ClusterRouters:
    def __init__(self, table: RouteTable, tunnel_table: TunnelTable, fleet: Fleet) -> None:
        self._fleet = fleet
        self._table = table
        self._tunnel_table = tunnel_table
        self._cleared = False

    def report(self) -> RoutersReport:
        problems = self._fleet.certificate_problems()
        worst = max(filter(None, problems), key=lambda problem: problem.refusing, default=None)
        return RoutersReport(
            none_ready=not problems,
            certificate=worst,
            all_refuse_tls=worst is not None and all(each and each.refusing for each in problems),
            tls_needed=worst is not None and any(route.tls for route in self._table.routes()),
        )

    def knows(self, subdomain: str) -> bool:
        return any(route.subdomain == subdomain for route in self._table.routes())

    def detours(self, subdomain: str) -> dict[str, str]:
        return self._tunnel_table.detours(subdomain)

    async def perform(self, call: RouterCall) -> None:
        if self._cleared:
            return
        match call:
            case SetRoute():
                if call.address and call.remote:
                    call = replace(call, address=self._tunnel_table.exit_address(call.remote))
                await self._table.set_route(call)
            case SetReaders():
                await self._table.set_readers(
                    call, [*call.addresses, *map(self._tunnel_table.exit_address, call.remote)]
                )
            case DropRoute():
                await self._table.drop_route(names.read_service(call.subdomain))
                await self._table.drop_route(call.subdomain)
                await self._tunnel_table.drop(call.subdomain)
            case SetPeers():
                self._tunnel_table.set_peers(call.peers)
            case SetPassages():
                await self._tunnel_table.set_passages(call)

    async def read_from_active(self, subdomain: str) -> None:
        await self._table.read_from_active(subdomain)

    async def clear(self) -> None:
        self._cleared = True
        for route in self._table.routes():
            await self._table.drop_route(route.subdomain)
        await self._tunnel_table.clear()

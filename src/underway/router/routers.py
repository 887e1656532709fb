"""This module is the agent's interface to one cluster's routers. It carries out the masters' calls."""

import contextlib

from msgspec.structs import replace

from underway.api import names
from underway.clusters.link import RoutersReport
from underway.clusters.link.messages import (
    DropRoute,
    PausePool,
    RouterCall,
    SetPassages,
    SetPeers,
    SetPool,
    SetReaders,
    SetRoute,
    SetRouterKey,
    SetServices,
)
from underway.core import Refused, Unavailable, tls_address
from underway.core.kube import Pod, Store
from underway.router.impl.calls import Pause
from underway.router.impl.fleet import Fleet
from underway.router.impl.pool_services import PoolServices
from underway.router.impl.table import RouteTable
from underway.router.impl.tunnel_table import TunnelTable

_TLS_SECRET_VOLUME = "client-tls"
_KEYS_VOLUME = "keys"
_PAUSE_S = 0.4
"""This is a little longer than a router waits for its transactions."""


class Routers:
    def __init__(
        self,
        table: RouteTable,
        tunnel_table: TunnelTable,
        pools: PoolServices,
        fleet: Fleet,
        pods: Store[Pod],
    ) -> None:
        self._pools = pools
        self._pods = pods
        self._had_tls_secret = False
        self._fleet = fleet
        self._table = table
        self._tunnel_table = tunnel_table
        self._cleared = False

    def report(self) -> RoutersReport:
        news = self._fleet.news()
        problems = [each.certificate for each in news]
        worst = max(filter(None, problems), key=lambda problem: problem.refusing, default=None)
        return RoutersReport(
            none_ready=not problems,
            certificate=worst,
            users_certificate=self._has_tls_secret(),
            all_refuse_tls=worst is not None and all(each and each.refusing for each in problems),
            tls_needed=worst is not None and any(route.tls for route in self._table.routes()),
            relays=all(_mounts(pod, _KEYS_VOLUME) for pod in self._pods.all()),
            count=sum(not pod.deleting for pod in self._pods.all()),
            leaving=tuple(sorted(pod.name for pod in self._fleet.leaving())),
            broken_pools={name: why for each in news for name, why in each.broken_pools.items()},
        )

    def knows(self, subdomain: str) -> bool:
        return any(route.subdomain == subdomain for route in self._table.routes())

    def leaving_hosts(self) -> list[str]:
        """Return the IPs of the routers that wait for their sessions to end."""
        return [pod.status.pod_ip for pod in self._fleet.leaving() if pod.status.pod_ip]

    def relays(self, subdomain: str) -> bool:
        return (route := self._table.route(subdomain)) is not None and route.barrier

    def detours(self, subdomain: str) -> dict[str, str]:
        """Return the addresses at which this cluster's engines reach the sub-domain's remote engines."""
        return self._tunnel_table.detours(subdomain)

    async def perform(self, call: RouterCall) -> None:
        """Carry out the call, without waiting for a slow router."""
        if self._cleared:
            return
        match call:
            case SetRoute():
                await self._set_route(call)
            case SetRouterKey():
                await self._table.set_key(call)
            case SetReaders():
                await self._set_readers(call)
            case SetServices():
                await self._table.set_services(call)
            case SetPool():
                await self._table.set_pool(call)
                await self._pools.set(call.subdomain, call.service)
            case PausePool():
                if not await self._fleet.all_agree(Pause(call.subdomain), _PAUSE_S):
                    raise Refused("a transaction is under way")
            case DropRoute():
                await self._pools.drop(call.subdomain)
                await self._table.drop_route(names.read_service(call.subdomain))
                await self._table.drop_route(call.subdomain)
                await self._tunnel_table.drop(call.subdomain)
            case SetPeers():
                self._tunnel_table.set_peers(call.peers)
            case SetPassages():
                await self._tunnel_table.set_tunnels(call)

    async def read_from_active(self, subdomain: str) -> None:
        """Point the read Service at the engine that the sub-domain's own Service leads to."""
        await self._table.read_from_active(subdomain)

    async def clear(self) -> None:
        """Remove every route and tunnel, and take no new one."""
        self._cleared = True
        for route in self._table.routes():
            await self._pools.drop(route.subdomain)
            await self._table.drop_route(route.subdomain)
        await self._tunnel_table.clear()

    async def _set_route(self, call: SetRoute) -> None:
        tls_addresses = {}

        def from_here(address: str, remote: str | None, encrypted: bool) -> str:
            # An exit has one port for both, since the far gateway tells TLS by its first byte.
            address = self._tunnel_table.exit_address(remote) if remote else address
            if encrypted:
                tls_addresses[address] = address if remote else tls_address(address)
            return address

        if call.address:
            call = replace(call, address=from_here(call.address, call.remote, call.encrypted))
        if expected := call.successor:
            # A hold must not fail for want of a tunnel.
            call = replace(call, successor=None)
            with contextlib.suppress(Unavailable):
                address = from_here(expected.address, expected.remote, expected.encrypted)
                call = replace(call, successor=replace(expected, address=address))
        await self._table.set_route(call, tls_addresses)

    async def _set_readers(self, call: SetReaders) -> None:
        exits = {engine: self._tunnel_table.exit_address(engine) for engine in call.remote}
        tls_addresses = {each: tls_address(each) for each in call.addresses if each in call.encrypted}
        tls_addresses |= {address: address for engine, address in exits.items() if engine in call.encrypted}
        call = replace(call, addresses=(*call.addresses, *exits.values()))
        await self._table.set_readers(call, tls_addresses)

    def _has_tls_secret(self) -> bool:
        """Go by the pods' specs, which tell before a router has started. With no pod, nothing has changed."""
        if pods := self._pods.all():
            self._had_tls_secret = any(_mounts(pod, _TLS_SECRET_VOLUME) for pod in pods)
        return self._had_tls_secret


def _mounts(pod: Pod, volume: str) -> bool:
    return any(each.name == volume for each in pod.spec.volumes)

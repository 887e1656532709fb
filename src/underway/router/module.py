"""This module wires the agent's side of the routers."""

from collections.abc import Sequence

from underway.api import names
from underway.core import Supervisor
from underway.core.kube import POD, SERVICE, KubeModule, Selection
from underway.core.web import Token
from underway.router.impl.calls import FollowOnly, OpenTunnels
from underway.router.impl.fleet import Fleet
from underway.router.impl.pool_services import POOL_LABELS, PoolServices
from underway.router.impl.table import ROUTER_LABELS, SERVICE_LABELS, RouteTable
from underway.router.impl.tunnel_table import DETOUR_LABELS, TunnelTable
from underway.router.routers import Routers

ROUTER_CACHES: Sequence[Selection] = (
    (POD, ROUTER_LABELS),
    *((SERVICE, each) for each in (SERVICE_LABELS, POOL_LABELS, DETOUR_LABELS)),
)
"""`start_routers` asks for these."""


async def start_routers(
    cluster: KubeModule, services: Supervisor, roles: Supervisor, token: Token
) -> Routers:
    pods = await cluster.store(services, POD, ROUTER_LABELS)
    fleet = Fleet(
        pods, names.HTTP_PORT, token, lambda: [OpenTunnels(tunnel_table.in_force), FollowOnly(table.routes())]
    )
    plain = await cluster.store(services, SERVICE, SERVICE_LABELS)
    table: RouteTable = RouteTable(cluster.kube, plain, fleet.tell)
    pools = PoolServices(await cluster.store(services, SERVICE, POOL_LABELS), plain, table.route)
    tunnel_table: TunnelTable = TunnelTable(
        cluster.kube,
        await cluster.store(services, SERVICE, DETOUR_LABELS),
        lambda tunnels: fleet.post(OpenTunnels(tunnels)),
    )
    await table.load()
    await tunnel_table.load()
    roles.start("routers", fleet.run)
    roles.start("routes", table.run)
    roles.start("tunnel-table", tunnel_table.run)
    roles.start("pools", pools.run)
    return Routers(table, tunnel_table, pools, fleet, pods)

"""Wires the agent's side of the routers."""

from underway.api import names
from underway.core import Supervisor
from underway.kube import POD, SERVICE, KubeModule
from underway.router.impl.fleet import Fleet
from underway.router.impl.table import ROUTER_LABELS, SERVICE_LABELS, RouteTable
from underway.router.interface import Routers
from underway.web import Token


async def start_routers(
    cluster: KubeModule, services: Supervisor, roles: Supervisor, token: Token
) -> Routers:
    pods = await cluster.store(services, POD, ROUTER_LABELS)
    fleet = Fleet(pods, names.HTTP_PORT, token, lambda: table.routes())
    table: RouteTable = RouteTable(
        cluster.kube, await cluster.store(services, SERVICE, SERVICE_LABELS), fleet.tell
    )
    await table.load()
    roles.start("routers", fleet.run)
    roles.start("routes", table.run)
    return table

"""The process of a router pod. It owns HAProxy, takes calls from the agent, and needs neither to serve."""

import asyncio
import contextlib
import logging
import shutil
import signal
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web
from prometheus_client import CollectorRegistry

from underway.api import names
from underway.core import Supervisor, Unavailable, run_process
from underway.router.impl.calls import (
    CONTROL_PATH,
    ROUTES_KEY,
    TUNNELS_KEY,
    Follow,
    FollowOnly,
    OpenTunnels,
    RouterCall,
)
from underway.router.impl.gateway import HAProxyGateway
from underway.router.impl.haproxy import HAProxy
from underway.router.route import Proxy, Route
from underway.router.tunnels import Gateway, Tunnels
from underway.web import Answerer, Replica, Socket, accept, probes, serving

T = TypeVar("T")

_ROUTES = Path("/etc/underway/routes", ROUTES_KEY)
_TUNNELS = Path("/etc/underway/tunnels", TUNNELS_KEY)
_IDENTITY = Path("/etc/underway/identity")
_CLIENT_TLS = Path("/etc/underway/client-tls")
# It outlasts the container. An emptyDir would too, but a plain `kubectl drain` refuses pods that have one.
_WORKDIR = Path("/dev/shm/underway")
# Nothing tells a pod when every node has stopped sending it connections.
_LEAVE_SERVICE_S = 5.0
_REREAD_S = 2.0


def _published(file: Path, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes(), type=type_)
    except FileNotFoundError:
        return type_()
    except msgspec.DecodeError as error:
        logging.getLogger("router").warning("ignoring %s: %s", file, error)
        return type_()


def _published_routes() -> list[Route]:
    return _published(_ROUTES, list[Route])


async def _open(gateway: Gateway, tunnels: Tunnels) -> None:
    """It goes on trying, and its log says why. That must not end the connection to the agent."""
    with contextlib.suppress(Unavailable):
        await gateway.follow(tunnels)


async def _follow_published(proxy: Proxy, gateway: Gateway, agents: set[Socket]) -> None:
    """A router that no agent can reach would otherwise lead to a demoted engine for ever."""
    known = _published_routes()
    while True:
        await asyncio.sleep(_REREAD_S)
        published = _published_routes()
        for route in () if agents else set(published) - set(known):
            await proxy.set_route(route)
        known = published
        if not agents:
            await _open(gateway, _published(_TUNNELS, Tunnels))


async def main() -> None:
    replica = Replica.from_environment()
    _WORKDIR.mkdir(exist_ok=True)
    program = Path(shutil.which("haproxy") or "haproxy")
    proxy: Proxy = HAProxy(
        program, _WORKDIR, _published_routes(), replica.every_address, client_tls=_CLIENT_TLS
    )
    tunnels = _published(_TUNNELS, Tunnels)
    gateway: Gateway = HAProxyGateway(program, _WORKDIR, _IDENTITY, tunnels, replica.every_address)
    agents: set[Socket] = set()
    leaving = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leaving.set)

    async def perform(call: RouterCall) -> None:
        match call:
            case Follow():
                await proxy.set_route(call.route)
            case FollowOnly():
                await proxy.set_routes(call.routes)
            case OpenTunnels():
                await _open(gateway, call.tunnels)

    async def control(request: web.Request) -> web.StreamResponse:
        socket = await accept(request)
        agents.add(socket)
        try:
            await Answerer(socket).serve(RouterCall, perform)
        finally:
            agents.remove(socket)
        return socket

    routes = probes(CollectorRegistry(), lambda: proxy.serving and not leaving.is_set())
    routes.append(web.get(CONTROL_PATH, replica.token("router").guard(control)))
    async with Supervisor() as supervisor:
        supervisor.start("router", proxy.run)
        supervisor.start("gateway", gateway.run)
        supervisor.start("published routes", lambda: _follow_published(proxy, gateway, agents))
        # Before it is ready, since a route may lead into a tunnel.
        await _open(gateway, tunnels)
        async with serving(routes, replica.every_address, names.HTTP_PORT):
            await leaving.wait()
            await asyncio.sleep(_LEAVE_SERVICE_S)


if __name__ == "__main__":
    run_process(main)

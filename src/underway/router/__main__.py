"""This module is a router pod's process. It owns HAProxy and takes the agent's calls.

HAProxy goes on serving while the agent is away.
"""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web
from msgspec.structs import replace

from underway.api import names
from underway.core import Supervisor, Unavailable, run_process
from underway.core.metrics import Metrics
from underway.core.web import Answerer, Replica, Socket, accept, probes, serving
from underway.router.impl.calls import (
    CONTROL_PATH,
    ROUTES_KEY,
    TUNNELS_KEY,
    Follow,
    FollowOnly,
    OpenTunnels,
    PodCall,
    PodNews,
)
from underway.router.impl.gateway import HAProxyGateway
from underway.router.impl.haproxy import HAProxy
from underway.router.impl.known_tunnels import KnownTunnels
from underway.router.impl.metrics import router_samples
from underway.router.route import Proxy, Route
from underway.router.tunnels import Gateway

_ROUTES = Path("/etc/underway/routes", ROUTES_KEY)
_IDENTITY = Path("/etc/underway/identity")
_CLIENT_TLS = Path("/etc/underway/client-tls")
# This folder outlasts the container. So would an emptyDir, but a plain `kubectl drain` refuses pods with one.
_WORKDIR = Path("/dev/shm/underway")
_TUNNELS = KnownTunnels(Path("/etc/underway/tunnels", TUNNELS_KEY), _WORKDIR / TUNNELS_KEY)
# Nothing tells a pod when every node has stopped sending it connections.
_LEAVE_SERVICE_S = 5.0
_REREAD_S = 2.0
_NEWS_S = 0.5


def _published_routes() -> list[Route]:
    try:
        return msgspec.json.decode(_ROUTES.read_bytes(), type=list[Route])
    except FileNotFoundError:
        return []
    except msgspec.DecodeError as error:
        logging.getLogger("router").warning("ignoring %s: %s", _ROUTES, error)
        return []


async def _follow_published(proxy: Proxy, gateway: Gateway, agents: set[Socket]) -> None:
    """Follow the published routes and tunnels while no agent is connected.

    A router that no agent can reach would otherwise lead to a demoted engine for ever.
    """
    known = _published_routes()
    while True:
        await asyncio.sleep(_REREAD_S)
        published = _published_routes()
        for route in () if agents else set(published) - set(known):
            await proxy.set_route(route)
        known = published
        if not agents:
            await _TUNNELS.open(gateway, _TUNNELS.latest())


async def _tell_news(agent: Answerer, proxy: HAProxy) -> None:
    said, secret = None, os.environ.get("TLS_SECRET", "")
    with contextlib.suppress(Unavailable):
        while True:
            if problem := proxy.certificate_problem:
                message = problem.message if secret else "router.tlsSecret is not set there"
                problem = replace(problem, secret=secret, message=message)
            if (news := PodNews(problem)) != said:
                await agent.notify(said := news)
            await asyncio.sleep(_NEWS_S)


async def main() -> None:
    replica = Replica.from_environment()
    _WORKDIR.mkdir(exist_ok=True)
    program = Path(shutil.which("haproxy") or "haproxy")
    proxy = HAProxy(program, _WORKDIR, _published_routes(), replica.every_address, client_tls=_CLIENT_TLS)
    tunnels = _TUNNELS.latest()
    gateway: Gateway = HAProxyGateway(program, _WORKDIR, _IDENTITY, tunnels, replica.every_address)
    agents: set[Socket] = set()
    leaving = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leaving.set)

    async def perform(call: PodCall) -> None:
        match call:
            case Follow():
                await proxy.set_route(call.route)
            case FollowOnly():
                await proxy.set_routes(call.routes)
            case OpenTunnels():
                await _TUNNELS.open(gateway, call.tunnels)

    async def control(request: web.Request) -> web.StreamResponse:
        socket = await accept(request)
        agents.add(socket)
        agent = Answerer(socket)
        telling = asyncio.create_task(_tell_news(agent, proxy))
        try:
            await agent.serve(PodCall, perform)
        finally:
            telling.cancel()
            agents.remove(socket)
        return socket

    metrics = Metrics()
    metrics.introduce("router")
    metrics.include(partial(router_samples, proxy, agents))
    routes = probes(metrics, lambda: proxy.serving and not leaving.is_set())
    routes.append(web.get(CONTROL_PATH, replica.token("router").guard(control)))
    async with Supervisor() as supervisor:
        supervisor.start("router", proxy.run)
        supervisor.start("gateway", gateway.run)
        supervisor.start("published routes", lambda: _follow_published(proxy, gateway, agents))
        # The tunnels open before the pod is ready, since a route may lead into one.
        await _TUNNELS.open(gateway, tunnels)
        async with serving(routes, replica.every_address, names.HTTP_PORT):
            await leaving.wait()
            await asyncio.sleep(_LEAVE_SERVICE_S)
            # HAProxy ends before the agent's calls do, so that a switchover can hold every client.
            await supervisor.stop("published routes", "router", "gateway")
            await asyncio.gather(*(socket.close() for socket in agents))


if __name__ == "__main__":
    run_process(main)

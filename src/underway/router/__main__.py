"""This module is a router pod's process. It owns HAProxy and takes the agent's calls.

HAProxy goes on serving while the agent is away.
"""

import asyncio
import contextlib
import os
import shutil
import signal
from functools import partial
from pathlib import Path

from aiohttp import web
from msgspec.structs import replace

from underway.api import names
from underway.core import Supervisor, Unavailable, run_process
from underway.core.metrics import Metrics
from underway.core.web import (
    IDENTITY_FOLDER,
    TOKENS_FOLDER,
    Answerer,
    Replica,
    Socket,
    Tls,
    accept,
    probes,
    serving,
    token_digests,
)
from underway.router.impl.calls import (
    CONTROL_PATH,
    KEYS_KEY,
    ROUTES_KEY,
    TUNNELS_KEY,
    Follow,
    FollowOnly,
    OpenTunnels,
    Pause,
    PodCall,
    PodNews,
)
from underway.router.impl.gateway import HAProxyGateway
from underway.router.impl.haproxy import HAProxy
from underway.router.impl.leaving import until_unused
from underway.router.impl.metrics import router_samples
from underway.router.impl.saved import read_json, read_tunnels, save_tunnels
from underway.router.route import Route, with_key
from underway.router.tunnels import ENTRY_PORT, EXIT_PORTS, Tunnels

_ROUTES = Path("/etc/underway/routes", ROUTES_KEY)
_KEYS = Path("/etc/underway/keys", KEYS_KEY)
_TUNNELS = Path("/etc/underway/tunnels", TUNNELS_KEY)
_CLIENT_TLS = Path("/etc/underway/client-tls")
# This folder outlasts the container. So would an emptyDir, but a plain `kubectl drain` refuses pods with one.
_WORKDIR = Path("/dev/shm/underway")
_SAVED_TUNNELS = _WORKDIR / TUNNELS_KEY
# Nothing tells a pod when every node has stopped sending it connections.
_LEAVE_SERVICE_S = 5.0
_REREAD_S = 2.0
_NEWS_S = 0.5


def _published_routes() -> list[Route]:
    keys = read_json(_KEYS, dict[str, str], "router")
    return [with_key(each, keys) for each in read_json(_ROUTES, list[Route], "router")]


async def _open_tunnels(gateway: HAProxyGateway, tunnels: Tunnels) -> None:
    """Save the tunnels, and have the gateway follow them.

    A gateway that fails logs why and goes on trying, so its failure must not end the call.
    """
    save_tunnels(_SAVED_TUNNELS, tunnels)
    with contextlib.suppress(Unavailable):
        await gateway.follow(tunnels)


async def _follow_published(proxy: HAProxy, gateway: HAProxyGateway, agents: set[Socket]) -> None:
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
            await _open_tunnels(gateway, read_tunnels(_TUNNELS, _SAVED_TUNNELS))


async def _tell_news(agent: Answerer, proxy: HAProxy, unlisted: asyncio.Event) -> None:
    said, secret = None, os.environ.get("TLS_SECRET", "")
    with contextlib.suppress(Unavailable):
        while True:
            if problem := proxy.certificate_problem:
                problem = replace(problem, secret=secret)
            if (news := PodNews(problem, proxy.pools.troubles, unlisted.is_set())) != said:
                await agent.notify(said := news)
            await asyncio.sleep(_NEWS_S)


async def main() -> None:
    replica = Replica.from_environment()
    _WORKDIR.mkdir(exist_ok=True)
    program = Path(shutil.which("haproxy") or "haproxy")
    proxy = HAProxy(
        program,
        _WORKDIR,
        _published_routes(),
        replica.every_address,
        client_tls=_CLIENT_TLS if os.environ.get("TLS_SECRET") else None,
        identity=IDENTITY_FOLDER,
    )
    tunnels = read_tunnels(_TUNNELS, _SAVED_TUNNELS)
    gateway = HAProxyGateway(program, _WORKDIR, IDENTITY_FOLDER, tunnels, replica.every_address)
    agents: set[Socket] = set()
    leaving, unlisted, emptied = asyncio.Event(), asyncio.Event(), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leaving.set)

    async def perform(call: PodCall) -> bool | None:
        match call:
            case Follow() | FollowOnly() if emptied.is_set():
                pass
            case Follow():
                await proxy.set_route(call.route)
            case FollowOnly():
                await proxy.set_routes(call.routes)
            case OpenTunnels():
                await _open_tunnels(gateway, call.tunnels)
            case Pause():
                return await proxy.pools.pause(call.subdomain)
        return None

    async def control(request: web.Request) -> web.StreamResponse:
        socket = await accept(request)
        agents.add(socket)
        agent = Answerer(socket)
        telling = asyncio.create_task(_tell_news(agent, proxy, unlisted))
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
    routes.append(token_digests(TOKENS_FOLDER))
    async with Supervisor() as supervisor:
        supervisor.start("router", proxy.run)
        supervisor.start("gateway", gateway.run)
        supervisor.start("published routes", lambda: _follow_published(proxy, gateway, agents))
        # The tunnels open before the pod is ready, since a route may lead into one.
        await _open_tunnels(gateway, tunnels)
        async with serving(routes, replica.every_address, names.HTTP_PORT, Tls.mounted(IDENTITY_FOLDER)):
            await leaving.wait()
            deadline = asyncio.get_running_loop().time() + int(os.environ["DRAIN_SECONDS"])
            await asyncio.sleep(_LEAVE_SERVICE_S)
            unlisted.set()
            await until_unused(proxy.ports, deadline, proxy.close_idle)
            # HAProxy ends before the agent's calls do, so that a switchover can hold every client.
            await supervisor.stop("published routes", "router")
            emptied.set()
            # The relay's own links are gone now, so what is left is replication and other clusters' clients.
            await until_unused(lambda: {ENTRY_PORT, *EXIT_PORTS}, deadline)
            await supervisor.stop("gateway")
            await asyncio.gather(*(socket.close() for socket in agents))


if __name__ == "__main__":
    run_process(main)

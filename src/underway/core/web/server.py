"""This module is a process's HTTP server, with its probes, its metrics and its own routes."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Iterable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from underway.core.metrics import Metrics

_SCRAPE_S = 10.0


def probes(metrics: CollectorRegistry, ready: Callable[[], bool] = lambda: True) -> list[web.RouteDef]:
    async def alive(_: web.Request) -> web.Response:
        # Supervisors start dead tasks again, so a loop that turns is all that there is to check.
        return web.Response(text="ok")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ok") if ready() else web.Response(status=503, text="not ready")

    async def figures(_: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_SCRAPE_S):
                body = await metrics.scrape() if isinstance(metrics, Metrics) else generate_latest(metrics)
        except TimeoutError:
            return web.Response(status=503, text="too many scrapes are waiting their turn")
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    return [web.get("/healthz", alive), web.get("/readyz", readiness), web.get("/metrics", figures)]


@contextlib.asynccontextmanager
async def serving(
    routes: Iterable[web.RouteDef], host: str, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Yield the port, and serve until the block ends."""
    application = web.Application()
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()

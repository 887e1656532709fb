"""This module is a process's HTTP server: its probes, its metrics, and requests and answers in JSON."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from underway.core import Refused, Unavailable
from underway.core.metrics import Metrics
from underway.core.web.listener import listening
from underway.core.web.tls import Tls

T = TypeVar("T")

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
    routes: Iterable[web.RouteDef], host: str, port: int, tls: ssl.SSLContext | Tls | None = None
) -> AsyncIterator[int]:
    """Yield the port, and serve until the block ends.

    With a context the port takes only TLS. With a `Tls` it takes both TLS and plain HTTP.
    """
    application = web.Application()
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        if isinstance(tls, Tls):
            assert runner.server
            async with listening(runner.server, host, port, tls.server) as bound:
                yield bound
        else:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
            yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def body_of(request: web.Request, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=type_)
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def answer(work: Callable[[], Awaitable[object]]) -> web.Response:
    """Answer with the result of `work`, or with the status code for its kind of failure."""
    try:
        return web.Response(body=msgspec.json.encode(await work()), content_type="application/json")
    except Refused as error:
        return web.Response(status=409, text=str(error))
    except Unavailable as error:
        return web.Response(status=503, text=str(error))

"""Our own HTTP server on loopback."""

import contextlib

import aiohttp
from aiohttp import web

from underway.core.web import Token, serving


@contextlib.asynccontextmanager
async def server(handler, port=0, tls=None):
    """Yields the address at which `handler` takes every request."""
    async with serving([web.route("*", "/{path:.*}", handler)], "127.0.0.1", port, tls) as bound:
        yield f"127.0.0.1:{bound}"


def token(file, text="secret\n"):
    file.write_text(text)
    return Token(file)


async def fetch(address, path="/", method="GET", **options):
    async with aiohttp.request(method, f"http://{address}{path}", allow_redirects=False, **options) as answer:
        return answer.status, await answer.text(), answer.headers

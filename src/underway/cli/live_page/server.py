"""This module serves the page to whoever has its address, and to no other site in their browser."""

import contextlib
import errno
import os
import re
import secrets
from collections.abc import AsyncIterator
from importlib.resources import files

import msgspec
from aiohttp import web

from underway.cli.live_page.reader import Reader, Source
from underway.core import LoopClock, Refused
from underway.core.web import serving

_LOOPBACK = "127.0.0.1"
# Any other name may be a stranger's that resolves to loopback. Any port may be the near end of `ssh -L`.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    # With no trusted type, the browser itself refuses to turn a string into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@contextlib.asynccontextmanager
async def serve_page(source: Source, port: int) -> AsyncIterator[str]:
    """Yield the page's address, and serve until the block ends. With a `port` of 0, any free one is used."""
    # The secret is in the path, since a browser sends a cookie to other users' ports on loopback too.
    reader, secret = Reader(source, LoopClock()), secrets.token_urlsafe(24)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(reader.close)
        routes = [web.route("*", "/{path:.*}", _Site(reader, secret).answer)]
        try:
            port = await stack.enter_async_context(serving(routes, _LOOPBACK, port))
        except OSError as error:
            why = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0).lower()
            raise Refused(
                f"cannot listen on port {port}: {why}; give another with --port, or 0 for any free one"
            ) from None
        yield f"http://{_LOOPBACK}:{port}/{secret}/"


class _Site:
    def __init__(self, reader: Reader, secret: str) -> None:
        self._secret = secret
        self._reader = reader
        self._files = {
            file.name: (file.read_bytes(), kind)
            for file in (files("underway.cli.live_page") / "page").iterdir()
            if (kind := _TYPES.get(file.name.rpartition(".")[2]))
        }

    async def answer(self, request: web.Request) -> web.Response:
        shown, slash, name = request.match_info["path"].partition("/")
        name = name or "index.html"
        if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
            return _refusal(403, f"Open this page as {_LOOPBACK} or localhost.")
        if request.method != "GET":
            return _refusal(405, "This page is read-only.", Allow="GET")
        if not secrets.compare_digest(shown.encode(errors="replace"), self._secret.encode()):
            return _refusal(403, "Open the whole address that `underway ui` has printed.")
        if not slash:
            return _refusal(307, "The page's address ends with a slash.", Location=f"/{self._secret}/")
        if name == "state":
            if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
                return _refusal(403, "This data is not for other sites.")
            state = await self._reader.state(request.query.get("known"))
            return _response(msgspec.json.encode(state), "application/json")
        return (
            _response(*self._files[name]) if name in self._files else _refusal(404, "There is no such file.")
        )


def _response(body: bytes, kind: str) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)


def _refusal(status: int, why: str, **headers: str) -> web.Response:
    return web.Response(status=status, text=why, headers=_HEADERS | headers)

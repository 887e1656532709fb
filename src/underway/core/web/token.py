"""A token is a shared secret that callers show."""

import hmac
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

# The command line comes through the API server's proxy, which keeps the Authorization header for itself.
TOKEN_HEADER = "X-Underway-Token"


@dataclass(frozen=True)
class Token:
    """The token's file is read at every use, so that a changed Secret needs no restart."""

    file: Path

    def headers(self) -> dict[str, str]:
        return {TOKEN_HEADER: self.file.read_text().strip()}

    def guard(self, handler: Handler) -> Handler:
        """Let a request through to `handler` only if it shows this token."""

        async def handle(request: web.Request) -> web.StreamResponse:
            shown = request.headers.get(TOKEN_HEADER, "").encode(errors="replace")
            try:
                expected = self.file.read_bytes().strip()
            except OSError as error:
                raise web.HTTPServiceUnavailable(text="this replica cannot read its own token") from error
            if not expected or not hmac.compare_digest(shown, expected):
                raise web.HTTPUnauthorized(text="the token is missing or wrong")
            return await handler(request)

        return handle

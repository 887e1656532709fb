"""A token is a shared secret that callers show.

During a rotation there are several for one purpose. A caller shows all that it has, and one match is enough.
"""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from underway.core.web.tls import Tls

# The command line comes through the API server's proxy, which keeps the Authorization header for itself.
TOKEN_HEADER = "X-Underway-Token"
DIGESTS_PATH = "/v1/tokens"
ONLOOKERS_PATHS = "/v1/live", "/v1/queue"

_BETWEEN = " | "
"""It fits into a header, which the last release fills with the whole file. It splits no passphrase."""
_MOST_SHOWN = 4


@dataclass(frozen=True)
class Token:
    """The token's file is read at every use, so that a changed Secret needs no restart."""

    file: Path
    tls: Tls | None = None
    """With this, the token is shown only over TLS, to a peer whose certificate has been checked."""

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    def headers(self) -> dict[str, str]:
        return {TOKEN_HEADER: self.file.read_text().strip()}

    def guard(self, handler: Handler, onlookers: bool = False) -> Handler:
        """Let a request through only if it shows this token, or with `onlookers` its read-only form."""

        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                kept = self.file.read_text(errors="replace")
            except OSError as error:
                raise web.HTTPServiceUnavailable(text="this replica cannot read its own token") from error
            expected = split_tokens(kept) + (split_tokens(for_onlookers(kept)) if onlookers else [])
            shown = split_tokens(request.headers.get(TOKEN_HEADER, ""))[:_MOST_SHOWN]
            pairs = ((one.encode(errors="replace"), other.encode()) for one in shown for other in expected)
            if not any(hmac.compare_digest(*pair) for pair in pairs):
                raise web.HTTPUnauthorized(text="the token is missing or wrong")
            return await handler(request)

        return handle


def new_token() -> str:
    return secrets.token_hex(24)


def split_tokens(text: str) -> list[str]:
    return [token for part in text.split(_BETWEEN) if (token := part.strip())]


def join_tokens(tokens: Iterable[str]) -> str:
    return _BETWEEN.join(tokens)


def for_onlookers(text: str) -> str:
    """Derive the read-only form of each token. It rotates with them, and does not give them away."""
    return join_tokens(
        hmac.new(each.encode(), b"onlooker", "sha256").hexdigest() for each in split_tokens(text)
    )


def tokens_digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()[:8]


def token_digests(folder: Path) -> web.RouteDef:
    """Say which tokens this pod has been given, so that a rotation knows when it may go on."""

    async def digests(_: web.Request) -> web.Response:
        files = folder.glob("[!.]*")
        return web.json_response(
            {file.name: tokens_digest(file.read_text(errors="replace")) for file in files}
        )

    return web.get(DIGESTS_PATH, digests)

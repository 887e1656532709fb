"""This module makes HTTP calls to an engine's control port, with limits on time and size."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping

import aiohttp
import msgspec
from yarl import URL

from underway.core import Refused, Unavailable, join_address
from underway.drivers.custom.answers import Malformed, shown

ANSWER_S = 1.0
MAX_ANSWER_BYTES = 16 * 1024


class Client:
    def __init__(self, port: int, token: str) -> None:
        self._port = port
        self._token = token
        self._last_url: tuple[str, str, URL] | None = None
        self._http = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def call(
        self, host: str, path: str, body: Mapping[str, object] | None = None, patience_s: float = ANSWER_S
    ) -> bytes:
        """Send a POST if there is a body, or else a GET."""
        method = "GET" if body is None else "POST"
        if self._http.closed:
            raise Unavailable("the session with the engine has ended")
        url = self._url(host, path)
        try:
            async with (
                asyncio.timeout(patience_s),
                self._http.request(
                    method,
                    url,
                    data=None if body is None else msgspec.json.encode(body),
                    headers={} if body is None else {"Content-Type": "application/json"},
                    allow_redirects=False,
                ) as response,
            ):
                answer = b""
                while len(answer) <= MAX_ANSWER_BYTES and (more := await response.content.read(4096)):
                    answer += more
        except aiohttp.ClientConnectorError as error:
            raise Unavailable(f"nothing accepts connections on control port {self._port}") from error
        except aiohttp.ClientResponseError:
            # Its text would quote the answer, which may echo the token.
            raise Malformed(f"the answer to {method} {path} is not HTTP") from None
        except (aiohttp.ClientError, OSError) as error:
            why = f"timed out after {patience_s:g} s" if isinstance(error, TimeoutError) else "it hung up"
            raise Unavailable(f"no answer to {method} {path}: {why}") from None
        if response.status != 200:
            words = shown(answer.decode(errors="replace").replace(self._token, "(the token)"))
            failure = Unavailable if response.status == 409 or response.status >= 500 else Refused
            raise failure(f"{method} {path} was answered with {response.status} {words}".rstrip())
        if len(answer) > MAX_ANSWER_BYTES:
            raise Malformed(f"the answer to {method} {path} is over {MAX_ANSWER_BYTES} bytes long")
        return answer

    def _url(self, host: str, path: str) -> URL:
        """Return the URL, from a cache: parsing the same one anew would be a third of a probe's cost."""
        if self._last_url is None or self._last_url[:2] != (host, path):
            self._last_url = host, path, URL(f"http://{join_address(host, self._port)}{path}")
        return self._last_url[2]

    async def hung_up(self, host: str, connected: Callable[[], Awaitable[None]]) -> None:
        """Open an idle connection, run `connected`, and return once the connection has ended."""
        try:
            reader, writer = await asyncio.open_connection(host, self._port)
        except OSError as error:
            raise Unavailable(f"nothing accepts connections on control port {self._port}") from error
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await connected()
            await reader.read(1)

    async def close(self) -> None:
        await self._http.close()

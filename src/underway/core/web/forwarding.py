"""Any replica takes a request, and the leader answers it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from underway.core import Unavailable
from underway.core.web.replica import address_of
from underway.core.web.tls import Certified
from underway.core.web.token import TOKEN_HEADER

LEADER_HEADER = "X-Underway-Leader"
VIA_HEADER = "X-Underway-Via"

_PATIENCE_S = 15.0
"""This is enough for a dead leader's Lease to run out, and its successor to fill its caches under load."""
_STREAM_PATIENCE_S = 2.5
_RECHECK_S = 0.25
_STREAM_RECHECK_S = 0.05
"""A failover may be waiting for the stream."""
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=2, total=10)
_WAITING = 64
_NOBODY_LEADS = "no replica leads at the moment; try again in a few seconds"


@dataclass(frozen=True)
class _Miss:
    """A request has not been answered, and may safely be sent again."""

    why: str


class Forwarder:
    def __init__(
        self,
        identity: str,
        leader: Callable[[], str | None],
        leading: Callable[[], bool],
        peer: Callable[[], Certified] | None = None,
        patience_s: float = _PATIENCE_S,
    ) -> None:
        """`leader` returns whom to turn to. `leading` tells whether this replica has taken over.

        With `peer`, requests are forwarded over TLS only, to a leader that is as `peer` says.
        """
        self._peer = peer
        self._identity = identity
        self._leader = leader
        self._leading = leading
        self._patience_s = patience_s
        self._waiting = 0

    def request(self, handler: Handler) -> Handler:
        """Serve with `handler` if we lead, or else forward the request. It survives a change of leader."""

        async def handle(request: web.Request) -> web.StreamResponse:
            if not self._leading():
                if VIA_HEADER in request.headers:
                    # The replica that was asked first goes on looking, so no request can travel in a loop.
                    raise web.HTTPMisdirectedRequest(text=f"{self._identity} does not lead")
                if (answer := await self._from_another(request)) is not None:
                    return answer
            try:
                response = await handler(request)
            except web.HTTPException as refusal:
                refusal.headers[LEADER_HEADER] = self._identity
                raise
            response.headers[LEADER_HEADER] = self._identity
            return response

        return handle

    def stream(self, handler: Handler) -> Handler:
        """Do as `request` does for a lasting connection, but redirect: a hop would slow every call on it."""

        async def handle(request: web.Request) -> web.StreamResponse:
            now = asyncio.get_running_loop().time
            deadline = now() + _STREAM_PATIENCE_S
            while not self._leading():
                if leader := self._other_leader():
                    raise web.HTTPTemporaryRedirect(
                        f"{request.scheme}://{address_of(leader)}{request.raw_path}"
                    )
                if now() >= deadline:
                    raise web.HTTPBadGateway(text=_NOBODY_LEADS)
                await asyncio.sleep(_STREAM_RECHECK_S)
            return await handler(request)

        return handle

    def _other_leader(self) -> str | None:
        leader = self._leader()
        return None if leader == self._identity else leader

    async def _from_another(self, request: web.Request) -> web.Response | None:
        """Return the leader's answer, or None if this replica has come to lead meanwhile."""
        if self._waiting >= _WAITING:
            raise web.HTTPServiceUnavailable(text="too many requests are on their way to the leader")
        now = asyncio.get_running_loop().time
        deadline = now() + self._patience_s
        self._waiting += 1
        try:
            body = await request.read()
            while not self._leading():
                leader = self._other_leader()
                outcome = await self._try(request, body, leader) if leader else _Miss(_NOBODY_LEADS)
                if not isinstance(outcome, _Miss):
                    return outcome
                await asyncio.sleep(_RECHECK_S)
                # An order must not be carried out after its sender has given up.
                if request.transport is None or (now() >= deadline and not self._leading()):
                    raise web.HTTPBadGateway(text=outcome.why)
            return None
        finally:
            self._waiting -= 1

    async def _try(self, request: web.Request, body: bytes, leader: str) -> web.Response | _Miss:
        address, repeatable = address_of(leader), request.method == "GET"
        silent = _Miss(f"the leader at {address} does not answer")
        sending = asyncio.create_task(self._send(request, body, address))
        try:
            while not (await asyncio.wait([sending], timeout=_RECHECK_S))[0]:
                # A frozen leader takes connections and answers none, so a question goes to its successor.
                if repeatable and self._leader() not in (leader, None):
                    return silent
            answer = sending.result()
        except Unavailable as error:
            return _Miss(str(error))
        except aiohttp.ClientSSLError:
            return _Miss(f"the leader at {address} shows no certificate that this replica accepts")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            return silent
        except (aiohttp.ClientError, TimeoutError) as error:
            if repeatable:
                return silent
            raise web.HTTPBadGateway(
                text=f"the leader at {address} took the order and gave no answer; "
                "`underway status` shows whether it is being carried out"
            ) from error
        finally:
            sending.cancel()
        return _Miss(_NOBODY_LEADS) if answer.status == HTTPStatus.MISDIRECTED_REQUEST else answer

    async def _send(self, request: web.Request, body: bytes, address: str) -> web.Response:
        via = {VIA_HEADER: self._identity}
        given = {
            name: request.headers[name] for name in (TOKEN_HEADER, "Content-Type") if name in request.headers
        }
        peer = self._peer() if self._peer else None
        checks: dict[str, Any] = {"ssl": peer.tls, "server_hostname": peer.peer_name} if peer else {}
        async with aiohttp.request(
            request.method,
            f"{'https' if peer else 'http'}://{address}{request.raw_path}",
            headers=given | via,
            data=body,
            timeout=_TIMEOUT,
            allow_redirects=False,
            **checks,
        ) as answer:
            kept = {
                name: answer.headers[name]
                for name in (LEADER_HEADER, "Content-Type", "Location")
                if name in answer.headers
            }
            return web.Response(status=answer.status, body=await answer.read(), headers=kept | via)

"""Any replica takes a request, and the leader answers it."""

import asyncio
from collections.abc import Callable

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from underway.web.replica import address_of
from underway.web.token import TOKEN_HEADER

LEADER_HEADER = "X-Underway-Leader"
VIA_HEADER = "X-Underway-Via"

_RECHECKS = 11
_RECHECK_S = 0.25
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=10, total=15)
_CONNECTIONS = 64


class Forwarder:
    def __init__(self, identity: str, leader: Callable[[], str | None], leading: Callable[[], bool]) -> None:
        """`leader` is whom the Lease names; `leading` is whether this replica has taken over."""
        self._identity = identity
        self._leader = leader
        self._leading = leading
        self._in_flight = 0

    def request(self, handler: Handler) -> Handler:
        """Serve with `handler` if we lead, or else pass the request on."""

        async def handle(request: web.Request) -> web.StreamResponse:
            if leader := await self._other_leader():
                return await self._forward(request, address_of(leader))
            try:
                response = await handler(request)
            except web.HTTPException as refusal:
                refusal.headers[LEADER_HEADER] = self._identity
                raise
            response.headers[LEADER_HEADER] = self._identity
            return response

        return handle

    def stream(self, handler: Handler) -> Handler:
        """The same for a lasting connection, which is redirected: a hop would slow every call on it."""

        async def handle(request: web.Request) -> web.StreamResponse:
            if leader := await self._other_leader():
                raise web.HTTPTemporaryRedirect(f"http://{address_of(leader)}{request.raw_path}")
            return await handler(request)

        return handle

    async def _other_leader(self) -> str | None:
        for _ in range(_RECHECKS):
            if self._leading():
                return None
            if (leader := self._leader()) and leader != self._identity:
                return leader
            await asyncio.sleep(_RECHECK_S)
        raise web.HTTPBadGateway(text="no replica leads at the moment; try again in a few seconds")

    async def _forward(self, request: web.Request, address: str) -> web.Response:
        via = request.headers.getall(VIA_HEADER, [])
        if self._identity in via:
            raise web.HTTPBadGateway(
                text=f"the replicas disagree on who leads: a loop through {', '.join(via)}"
            )
        if self._in_flight >= _CONNECTIONS:
            raise web.HTTPServiceUnavailable(text="too many requests are on their way to the leader")
        headers = [
            (name, request.headers[name])
            for name in (TOKEN_HEADER, "Content-Type")
            if name in request.headers
        ]
        headers += [(VIA_HEADER, hop) for hop in (*via, self._identity)]
        self._in_flight += 1
        try:
            url, body = f"http://{address}{request.raw_path}", await request.read()
            async with aiohttp.request(
                request.method, url, headers=headers, data=body, timeout=_TIMEOUT, allow_redirects=False
            ) as answer:
                kept = {
                    name: answer.headers[name]
                    for name in (LEADER_HEADER, "Content-Type", "Location")
                    if name in answer.headers
                }
                return web.Response(
                    status=answer.status,
                    body=await answer.read(),
                    headers=kept | {VIA_HEADER: self._identity},
                )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise web.HTTPBadGateway(text=f"the leader at {address} does not answer") from error
        finally:
            self._in_flight -= 1

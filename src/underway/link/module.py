"""Wires the two ends of the link."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from underway.api import names
from underway.core import Clock, Handle
from underway.link.impl.switchboard import Switchboard
from underway.link.impl.uplink import keep_linked
from underway.link.interface import LINK_PATH, Agents, Site
from underway.web import Token, accept


class LinkModule:
    """The masters' end. It outlives leadership; the connections do not."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._switchboard: Handle[Switchboard] = Handle()

    @contextlib.asynccontextmanager
    async def leading(self) -> AsyncIterator[Agents]:
        switchboard = Switchboard(self._clock)
        try:
            with self._switchboard.bind(switchboard):
                yield switchboard
        finally:
            await switchboard.close()

    async def accept(self, request: web.Request) -> web.StreamResponse:
        """Takes an agent whose token has been checked. That token is the hub's own agent's."""
        socket = await accept(request)
        if self._switchboard.bound:
            await self._switchboard.get().serve(names.HUB, socket)
        return socket


async def run_uplink(masters_address: str, token: Token, site: Site) -> None:
    """The agent's end."""
    await keep_linked(f"http://{masters_address}{LINK_PATH}", token, site)

"""This module asks one of Underway's pods whether it is there, in a way that every version understands."""

import contextlib
from collections.abc import AsyncIterator
from typing import Protocol

import aiohttp

from underway.core import Presence, join_address, presence

ANSWER_S = 0.4


class Probe(Protocol):
    async def answers(self, ip: str) -> bool:
        """Tell whether the pod's process answers within `ANSWER_S`."""

    async def presence(self, ip: str) -> Presence: ...


class _HttpProbe:
    def __init__(self, http: aiohttp.ClientSession, port: int) -> None:
        self._http = http
        self._port = port

    async def answers(self, ip: str) -> bool:
        url = f"http://{join_address(ip, self._port)}/healthz"
        try:
            async with self._http.get(url, allow_redirects=False) as response:
                # A mesh's proxy answers with an error of its own for a pod that it cannot reach.
                return response.status == 200
        except (aiohttp.ClientError, OSError):
            return False

    async def presence(self, ip: str) -> Presence:
        return await presence(ip, self._port)


@contextlib.asynccontextmanager
async def open_probe(port: int) -> AsyncIterator[Probe]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=ANSWER_S)) as http:
        yield _HttpProbe(http, port)

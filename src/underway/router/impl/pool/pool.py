"""This module keeps one sub-domain's PgBouncer running, and in step with the route.

The listening socket stays ours, so clients wait in the kernel's queue while PgBouncer starts again.
"""

import asyncio
import contextlib
import logging
import math
import shutil
import socket
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from underway.core import Backoff, Unavailable, alongside, until_set
from underway.router.impl.certificates import Pem
from underway.router.impl.pool.config import Config
from underway.router.route import Route

if TYPE_CHECKING:
    from underway.router.impl.pool.pgbouncer import PgBouncer

_WAIT_S = 0.3
"""A pause waits this long for the transactions that are under way."""
_PAUSE_S = 0.55
"""A pause ends by itself after this long, unless a hold has followed it."""
_LOGINS_S = 0.1
_REDIAL_S = 1.0
_RESTLESS_S = 3.0
_SETTLE_S = 0.05
_POLL_S = 0.002
_STEADY_S = 10.0


class Pool:
    def __init__(self, route: Route, listening: socket.socket, program: Path, folder: Path) -> None:
        self.route = route
        self.trouble = ""
        self._certificate: Pem | None = None
        self._listening = listening
        self._program = program
        self._folder = folder
        self._bouncer: PgBouncer | None = None
        self._steering = asyncio.Lock()
        self._news = asyncio.Event()
        self._paused_until = -math.inf
        self._leaving_since = math.inf

    @property
    def pid(self) -> int | None:
        return self._bouncer.process.pid if self._bouncer else None

    def follow(self, route: Route, certificate: Pem | None) -> None:
        if route.address and not self.route.address:
            self._paused_until = -math.inf
        self.route, self._certificate = route, certificate
        self._news.set()

    async def pause(self) -> bool:
        """Pause for a moment. Return whether every transaction has ended."""
        began_at = (now := asyncio.get_running_loop().time)()
        # A PgBouncer that is down has no transaction.
        with contextlib.suppress(Unavailable):
            async with self._steering:
                if bouncer := self._bouncer:
                    if not await bouncer.logins_end(_LOGINS_S):
                        return False
                    self._paused_until = began_at + _PAUSE_S
                    self._news.set()
                    await bouncer.pause()
                    while await bouncer.transactions():
                        if now() >= began_at + _WAIT_S:
                            return False
                        await asyncio.sleep(_POLL_S)
        return True

    async def close_idle(self) -> None:
        """Close the clients that are between two transactions, and the idle connections to the engine."""
        now = asyncio.get_running_loop().time()
        self._leaving_since = min(self._leaving_since, now)
        # A client that never rests is found only while it waits for a pause to end.
        impatient = now - self._leaving_since >= _RESTLESS_S
        with contextlib.suppress(Unavailable):
            async with self._steering:
                if (bouncer := self._bouncer) and await bouncer.logins_end(_LOGINS_S):
                    # Otherwise a client could begin a transaction between the look and its end.
                    await bouncer.pause()
                    self._news.set()
                    await asyncio.sleep(_SETTLE_S * impatient)
                    for client in await bouncer.clients():
                        if not client["link"] and (impatient or not client["state"].startswith("waiting")):
                            await bouncer.close_client(client)

    async def run(self, starts: asyncio.Semaphore) -> NoReturn:
        backoff, name = Backoff(first_s=0.05, cap_s=5.0, steady_s=_STEADY_S), self.route.subdomain
        try:
            while True:
                while (config := self._config()) is None:
                    self._news.clear()
                    await self._news.wait()
                try:
                    await self._run_once(config, starts)
                except Unavailable as error:
                    if str(error) != self.trouble:
                        logging.getLogger("pool").warning("%s: %s", name, error, extra={"subdomain": name})
                    self.trouble = str(error)
                    await asyncio.sleep(backoff.next_s())
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        # PgBouncer has a copy of the descriptor, so closing ours would not free the port.
        with contextlib.suppress(OSError):
            self._listening.shutdown(socket.SHUT_RDWR)
        self._listening.close()

    def _config(self) -> Config | None:
        route = self.route
        if not route.key or (route.tls and self._certificate is None):
            return None
        return Config(route.port, route.pool_size, route.key, self._certificate, bool(route.tls))

    async def _run_once(self, config: Config, starts: asyncio.Semaphore) -> None:
        """Run PgBouncer until a change must close its clients."""
        # A router without a pool does not pay for psycopg.
        from underway.router.impl.pool.pgbouncer import running

        identity, way = self.route.identity, self.route.way
        async with contextlib.AsyncExitStack() as stack:
            async with starts:
                file = config.write(self._folder)
                started = running(self._program, file, self._listening, self.route.subdomain)
                bouncer = self._bouncer = await stack.enter_async_context(started)
            stack.callback(setattr, self, "_bouncer", None)
            (ended,) = await stack.enter_async_context(alongside(bouncer.process.ended()))
            ended.add_done_callback(lambda _: self._news.set())
            self.trouble = ""
            while not ended.done():
                async with self._steering:
                    self._news.clear()
                    route, wanted = self.route, self._config()
                    if not wanted or (route.identity, wanted.requires_tls) != (identity, config.requires_tls):
                        return
                    if wanted != config:
                        (config := wanted).write(self._folder)
                        await bouncer.reload()
                    if route.address and route.way != way:
                        way = route.way
                        await bouncer.logins_end(_REDIAL_S)
                        await bouncer.reconnect()
                    left_s = self._paused_until - asyncio.get_running_loop().time()
                    await (bouncer.pause() if left_s > 0 or not route.address else bouncer.resume())
                await until_set(self._news, left_s if left_s > 0 else None)
            raise ended.result()

"""This module keeps a pool for each route that asks for one."""

import asyncio
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from underway.core import Supervisor
from underway.router.impl.certificates import Pem
from underway.router.impl.pool.pool import Pool
from underway.router.route import Route

_STARTS = 4
"""A new router may have a thousand pools to start, and must answer its agent meanwhile."""


class Pools:
    def __init__(self, program: Path, workdir: Path, listen: Callable[[int], socket.socket]) -> None:
        self._program = program
        self._workdir = workdir
        self._listen = listen
        self._pools: dict[str, Pool] = {}
        self._unheard: dict[str, str] = {}
        """This says why each of these pools has no socket."""
        self._offered: Pem | None = None
        self._required: Pem | None = None
        self._changed = asyncio.Event()

    @property
    def pids(self) -> dict[str, int | None]:
        return {name: pool.pid for name, pool in self._pools.items()}

    @property
    def troubles(self) -> dict[str, str]:
        return {name: pool.trouble for name, pool in self._pools.items() if pool.trouble} | self._unheard

    def follow(self, route: Route) -> None:
        name, pool = route.subdomain, self._pools.get(route.subdomain)
        if pool is None or pool.route.pool_port != route.pool_port:
            self.drop(name)
            if not route.pool_port:
                return
            try:
                listening = self._listen(route.pool_port)
            except OSError as error:
                self._unheard[name] = f"cannot listen on port {route.pool_port}: {error.strerror}"
                return
            pool = self._pools[name] = Pool(route, listening, self._program, self._workdir / f"pool-{name}")
            self._changed.set()
        pool.follow(route, self._required if route.tls else self._offered)

    def drop(self, name: str) -> None:
        self._unheard.pop(name, None)
        if pool := self._pools.pop(name, None):
            pool.close()
            self._changed.set()

    def show(self, offered: Pem | None, required: Pem | None) -> None:
        """Set the certificates for clients that may use TLS, and for those that must."""
        if (offered, required) != (self._offered, self._required):
            self._offered, self._required = offered, required
            for pool in list(self._pools.values()):
                self.follow(pool.route)

    async def pause(self, name: str) -> bool:
        """Pause that pool for a moment. Return whether it has no transaction under way."""
        # A caller that goes away must not leave it unknown whether PgBouncer is paused.
        return name not in self._pools or await asyncio.shield(self._pools[name].pause())

    async def close_idle(self) -> None:
        await asyncio.gather(*(pool.close_idle() for pool in self._pools.values()))

    async def run(self) -> NoReturn:
        started: dict[str, Pool] = {}
        starts = asyncio.Semaphore(_STARTS)
        async with Supervisor() as supervisor:
            while True:
                self._changed.clear()
                gone = [name for name, pool in started.items() if self._pools.get(name) is not pool]
                for name in gone:
                    del started[name]
                await supervisor.stop(*gone)
                for name in self._pools.keys() - started.keys():
                    started[name] = self._pools[name]
                    supervisor.start(name, partial(started[name].run, starts))
                await self._changed.wait()

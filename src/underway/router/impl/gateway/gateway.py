"""This module keeps the gateway's HAProxy in step with the tunnels, the peers' addresses and the identity."""

import asyncio
import itertools
import logging
from pathlib import Path
from typing import NoReturn

from underway.core import Backoff, Unavailable, until_set
from underway.router.impl.certificates import read_identity
from underway.router.impl.gateway.config import Ports
from underway.router.impl.gateway.old_workers import OldWorkers
from underway.router.impl.gateway.resolver import Resolver
from underway.router.impl.gateway.table import Table, checked_table
from underway.router.impl.gateway.worker import Worker
from underway.router.tunnels import ENTRY_PORT, EXIT_PORTS, Tunnels

_TURN_EVERY_S = 1.0
_APPLY_S = 10.0
_DEAF_S = 10.0
_STEADY_S = 10.0


class HAProxyGateway:
    """A gateway carries the tunnels of one router pod."""

    def __init__(
        self,
        program: Path,
        workdir: Path,
        identity: Path,
        initial: Tunnels,
        bind: str,
        *,
        entry_port: int = ENTRY_PORT,
        exit_ports: range = EXIT_PORTS,
    ) -> None:
        self._program = program
        self._folder = workdir / "gateway"
        self._identity_folder = identity
        self._ports = Ports(bind, entry_port, exit_ports)
        self._log = logging.getLogger("gateway")
        self._table = Table()
        self._version = initial.version
        self._tables_taken = 0
        self._tables_in_force = 0
        self._worker: Worker | None = None
        self._worker_numbers = itertools.count(1)
        self._old_workers = OldWorkers()
        self._deaf_since: float | None = None
        self._woken = asyncio.Event()
        self._turned = asyncio.Event()
        self._trouble = ""
        self._take(initial)

    async def follow(self, tunnels: Tunnels) -> None:
        """Return once the tunnels are in force. Only the sessions of a peer that has gone are closed.

        Bad rows are logged and left out. After `Unavailable`, the gateway goes on trying.
        """
        if tunnels.version < self._version:
            return
        self._take(tunnels)
        taken = self._tables_taken
        try:
            async with asyncio.timeout(_APPLY_S):
                while self._tables_in_force < taken:
                    await self._turned.wait()
        except TimeoutError:
            why = self._trouble or "HAProxy has not started"
            raise Unavailable(f"the tunnels are not in force yet: {why}") from None

    async def run(self) -> None:
        """Keep the gateway running and in step with the tunnels. When cancelled, stop it."""
        try:
            async with Resolver(self._woken.set) as resolver, asyncio.TaskGroup() as tasks:
                await self._keep_turning(resolver, tasks)
        finally:
            await asyncio.gather(self._stop_worker(), self._old_workers.stop())

    def _take(self, tunnels: Tunnels) -> None:
        table = checked_table(tunnels, self._ports.exits, self._table.peers)
        for problem in set(table.left_out).difference(self._table.left_out):
            self._log.warning("ignoring %s", problem)
        self._table, self._version = table, tunnels.version
        self._tables_taken += 1
        self._woken.set()

    async def _keep_turning(self, resolver: Resolver, tasks: asyncio.TaskGroup) -> NoReturn:
        backoff = Backoff(first_s=0.05, cap_s=2.0, steady_s=_STEADY_S)
        while True:
            self._woken.clear()
            try:
                await self._turn(resolver, tasks)
            except Unavailable as error:
                if str(error) != self._trouble:
                    self._log.warning("%s", error)
                self._trouble = str(error)
                wait_s = backoff.next_s()
            else:
                self._trouble = ""
                wait_s = _TURN_EVERY_S
            await until_set(self._woken, wait_s)

    async def _turn(self, resolver: Resolver, tasks: asyncio.TaskGroup) -> None:
        table, taken = self._table, self._tables_taken
        await resolver.watch_only({address.host for address in table.peers.values() if address})
        await self._old_workers.keep_only(table.peers.keys())
        if table.peers:
            await self._steer(await self._living_worker(tasks), table, resolver)
        else:
            await self._stop_worker()
        self._tables_in_force = taken
        self._turned.set()
        self._turned.clear()
        # Renewal comes last, so that bad files leave the old identity in use and hold up no table.
        if self._worker:
            await self._renew(self._worker)

    async def _renew(self, worker: Worker) -> None:
        identity = read_identity(self._identity_folder)
        if identity.authorities == worker.authorities:
            await worker.renew(identity.own)
        else:
            # After `commit ssl ca-file`, HAProxy may report success for new certificates and ignore them.
            self._worker = None
            await self._old_workers.adopt(worker)
            self._woken.set()

    async def _living_worker(self, tasks: asyncio.TaskGroup) -> Worker:
        if self._worker and not self._worker.process.alive:
            await self._stop_worker()
            # Its end has asked for a turn, which would cut the backoff short.
            self._woken.clear()
            raise Unavailable("HAProxy has died; starting it again")
        if self._worker is None:
            identity = read_identity(self._identity_folder)
            path = self._folder / f"worker-{next(self._worker_numbers)}.sock"
            self._worker = await Worker.start(self._program, path, self._ports, identity)
            tasks.create_task(self._notice_end(self._worker))
            self._log.info("HAProxy %d carries the tunnels", self._worker.process.pid)
        return self._worker

    async def _steer(self, worker: Worker, table: Table, resolver: Resolver) -> None:
        try:
            await worker.follow(table, resolver.ip_of)
        except Unavailable:
            now = asyncio.get_running_loop().time()
            self._deaf_since = self._deaf_since or now
            # It may still be carrying the sessions of a peer that has gone.
            if now - self._deaf_since >= _DEAF_S:
                await self._stop_worker()
            raise
        self._deaf_since = None

    async def _notice_end(self, worker: Worker) -> None:
        await worker.process.ended()
        if worker is self._worker:
            self._woken.set()

    async def _stop_worker(self) -> None:
        worker, self._worker, self._deaf_since = self._worker, None, None
        if worker:
            await worker.process.stop()

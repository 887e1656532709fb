"""This module replaces one HAProxy process by the next, which has every change before it routes a request."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from itertools import count

from msgspec import structs

from underway.core import Unavailable
from underway.ingress.impl.haproxy.builds import Build
from underway.ingress.impl.haproxy.files import MAIN, WorkingDir
from underway.ingress.impl.haproxy.old_workers import OldWorkers
from underway.ingress.impl.haproxy.process import IngressProcess
from underway.ingress.impl.haproxy.wanted import Wanted
from underway.ingress.impl.haproxy.worker import Limits, Worker, ledger_of
from underway.ingress.impl.metrics import ProxyMetrics

_SOCKETS = ("http.sock", "https.sock", "tls.sock")
"""Our own template sends the traffic that it passes on to these sockets."""
_LOOK_S = 0.1


class Workers:
    def __init__(self, folder: WorkingDir, wanted: Wanted, limits: Limits, metrics: ProxyMetrics) -> None:
        self.current: Worker | None = None
        """The worker stays here after a crash, since it records what the process was told."""
        self.closed = False
        """This is true once the last worker has been told to finish."""
        self.reloads_fail = False
        self._folder = folder
        self._run_dir = folder.path / "run"
        self._wanted = wanted
        self._limits = limits
        self._metrics = metrics
        self._old = OldWorkers(limits.old_workers)
        self._tasks: asyncio.TaskGroup
        self._serials = count(1)
        self._starting = asyncio.Lock()
        self._steering = asyncio.Lock()
        """This lock is held for commands to the current worker, and while another takes its place."""

    @property
    def live(self) -> Worker | None:
        return self.current if self.current and self.current.process.alive and not self.closed else None

    @property
    def processes(self) -> set[IngressProcess]:
        return {each.process for each in (*self._old.workers, self.current) if each and each.process.alive}

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.TaskGroup]:
        """Open the task group in which old workers are drained. Once it has ended, stop every worker."""
        try:
            async with asyncio.TaskGroup() as self._tasks:
                yield self._tasks
        finally:
            worker, self.current = self.current, None
            await asyncio.gather(self._old.stop(), *([worker.process.stop()] if worker else []))

    async def follow(self) -> None:
        async with self._steering:
            if worker := self.live:
                await worker.follow(self._wanted, self.reloads_fail)

    async def tend(self) -> None:
        async with self._steering:
            if worker := self.live:
                worker.spoiled |= worker.build.defaults != self._folder.defaults()
                with contextlib.suppress(Unavailable):
                    await worker.sweep()
                if worker.process.failing_s >= self._limits.deaf_s:
                    logging.getLogger("ingress").error("HAProxy %d does not answer", worker.process.pid)
                    worker.process.kill()

    async def replace(self, build: Build) -> None:
        """Put a worker with this build in charge. If that raises Unavailable, nothing has changed."""
        async with self._starting:
            await self._launch(build, reloaded=True)

    async def revive(self) -> None:
        """Restart a dead worker from its files, which is quicker than a render and cannot be refused."""
        async with self._starting:
            if self.current and not self.current.process.alive and not self.closed:
                await self._launch(self.current.build, reloaded=False)

    async def drain(self) -> None:
        """Let every worker finish. The current one ends last, since the others pass their requests to it."""
        try:
            await self._hand_over_clients()
        except Unavailable as error:
            logging.getLogger("ingress").warning("cannot ask the clients to leave yet: %s", error)
        while not self.closed:
            async with self._starting, self._steering:
                if not self._old.relaying:
                    worker, self.closed = self.live, True
                    if worker:
                        await self._old.adopt(worker.process, False, self._tasks)
            await asyncio.sleep(_LOOK_S)
        await asyncio.gather(*(each.ended() for each in self.processes))

    async def _hand_over_clients(self) -> None:
        """Start a twin of the current worker, so that the current one can ask its clients to leave.

        Only a worker that is finishing asks that. Such a worker takes no changes, so the twin takes them.
        """
        async with self._starting:
            async with self._steering:
                worker = self.live
                if not (worker and worker.ledger and await worker.process.count_clients()):
                    return
            # Under the same names, the twin would be given the sockets at which the other listens.
            build = worker.build
            prefix = f"0{build.socket_prefix}"
            main = build.files[MAIN].replace(
                f"{self._run_dir}/{build.socket_prefix}", f"{self._run_dir}/{prefix}"
            )
            twin = structs.replace(build, files={**build.files, MAIN: main}, socket_prefix=prefix)
            await self._launch(twin, reloaded=False)

    async def _launch(self, build: Build, reloaded: bool) -> None:
        if self.closed:
            raise Unavailable("the router is ending")
        old = self.current
        ledger = await ledger_of(build, self._folder.setting)
        relay = bool(ledger and old and old.ledger)
        process = None
        try:
            await self._folder.install(build.files)
            process = await IngressProcess.start(
                self._folder.program,
                self._folder.path / MAIN,
                self._folder.setting.env,
                control_path=self._run_dir / f"control-{next(self._serials)}.sock",
                standby=relay,
                predecessor=old.process if old else None,
            )
            new = Worker(process, build, ledger, self._limits, self._metrics)
            async with self._steering:
                if old:
                    await new.take_over(old, self._wanted)
                await new.follow(self._wanted, self.reloads_fail and not reloaded)
                if ledger:
                    await process.stand_by(False)
                    for name in _SOCKETS:
                        (self._run_dir / f"{build.socket_prefix}{name}").replace(self._run_dir / name)
                self.current = new
                if reloaded:
                    self.reloads_fail = False
                await self._retire(old, relay)
        except (Unavailable, OSError) as error:
            await self._undo(build, process)
            raise Unavailable(str(error)) from error
        except BaseException:
            if process:
                await process.stop()
            if old:
                await old.process.stop()
            raise

    async def _retire(self, old: Worker | None, relay: bool) -> None:
        if not relay:
            await self._old.stop_relaying()
        if old and old.process.alive:
            await self._old.adopt(old.process, relay, self._tasks)
        elif old:
            await old.process.stop()

    async def _undo(self, build: Build, process: IngressProcess | None) -> None:
        if process:
            await process.stop()
        with contextlib.suppress(OSError):
            for name in _SOCKETS if build.socket_prefix else ():
                (self._run_dir / f"{build.socket_prefix}{name}").unlink(missing_ok=True)
            if self.current:
                await self._folder.install(self.current.build.files)

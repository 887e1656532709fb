"""This module keeps HAProxy in step with the routing: at once by its runtime API, or else by a reload.

Changes and reloads have a task each, so no change waits for a render.
"""

import asyncio
import contextlib
import logging
import math
import re
import time
from collections.abc import Callable, Mapping, Set
from pathlib import Path

from prometheus_client import CollectorRegistry

from underway.core import Backoff, Refused, Unavailable, until_set
from underway.core.metrics import resident_bytes
from underway.ingress.impl.haproxy.choice import Choice
from underway.ingress.impl.haproxy.files import WorkingDir
from underway.ingress.impl.haproxy.reloads import Reloads
from underway.ingress.impl.haproxy.wanted import Wanted
from underway.ingress.impl.haproxy.worker import Limits
from underway.ingress.impl.haproxy.workers import Workers
from underway.ingress.impl.metrics import ProxyMetrics
from underway.ingress.routes import Change
from underway.ingress.templates import Setting, Template

_TICK_S = 0.25
_TEND_EVERY_S = 1.0
_STEADY_S = 60.0
_LIMITS = Limits()

_log = logging.getLogger("ingress")


class HAProxy:
    """This class is the HAProxy of one ingress pod."""

    def __init__(
        self,
        program: Path,
        setting: Setting,
        metrics: CollectorRegistry,
        *,
        memory: Path,
        limits: Limits = _LIMITS,
    ) -> None:
        self._limits = limits
        self._interval_s = _reload_interval_s(setting.env)
        self._metrics = ProxyMetrics(metrics)
        self._wanted = Wanted(setting)
        self._choice = Choice(memory)
        self._folder = WorkingDir(program, setting)
        self._workers = Workers(self._folder, self._wanted, limits, self._metrics)
        self._reloads = Reloads(
            self._folder, self._wanted, self._choice, self._workers, limits.spares, self._metrics
        )
        self._draining = False
        self._progressed = asyncio.Event()
        self._given = 0
        """This counts the changes and templates given.

        `_followed` and `_attempted` count how many the runtime API and the reloads have dealt with.
        """
        self._followed = 0
        self._attempted = 0
        self._trouble: str | None = None
        self._report_through_gauges()

    @property
    def serving(self) -> bool:
        """Return whether HAProxy is up with a valid configuration."""
        return self._workers.live is not None and not self._draining

    @property
    def trouble(self) -> str | None:
        """Return why the latest template or routing is not in force, if it has failed."""
        return "; ".join(dict.fromkeys(filter(None, (self._choice.trouble, self._trouble)))) or None

    @property
    def left_out(self) -> Mapping[str, str]:
        """Return why HAProxy cannot take each left-out route, by key. Each is tried again when it changes."""
        worker = self._workers.current
        return self._wanted.left_out(own_template=not (worker and worker.build.template))

    @property
    def pending(self) -> Set[str]:
        """Return the keys of the routes whose latest change is not in force yet."""
        return self._workers.current.pending(self._wanted) if self._workers.current else set()

    @property
    def last_good_template(self) -> Template | None:
        """Return the user's template, if it was the last to work. It outlasts a restart of the container."""
        return self._choice.good.template if self._choice.good else None

    def apply(self, change: Change) -> None:
        """Queue the change, merged with any that wait. The first is the whole routing, and starts HAProxy."""
        self._wanted.apply(change)
        self._given += 1
        self._notify()

    def use_template(self, template: Template | None) -> None:
        """Ask for a template, or for our own with None. Until it works, the last that did stays in use."""
        self._choice.ask(template)
        self._given += 1
        self._notify()

    async def settled(self) -> None:
        """Return once all that was given before is in force, or has failed and shows in `trouble`."""
        given = self._given

        def dealt_with() -> bool:
            if self._workers.closed or not self._wanted.revision:
                return True
            if self._workers.current and not self._workers.live and not self._trouble:
                return False
            return self._followed >= given and (self._attempted >= given or not self._needs_reload())

        await self._until(dealt_with)

    async def drain(self) -> None:
        """Ask clients to leave, and return once they have, or after `drain_s`. Changes go on meanwhile."""
        self._draining = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._limits.drain_s):
                await self._workers.drain()
        self._workers.closed = True

    async def run(self) -> None:
        """Keep HAProxy running and in step with the routing. When cancelled, stop it."""
        self._folder.prepare()
        async with self._workers.running() as tasks:
            tasks.create_task(self._follow_changes())
            tasks.create_task(self._reload_when_due())
            tasks.create_task(self._revive_after_crashes())
            tasks.create_task(self._reconsider_left_out())
            tasks.create_task(self._tend())

    async def _follow_changes(self) -> None:
        while True:
            await self._until(lambda: self._followed < self._given)
            await self._follow()

    async def _follow(self) -> None:
        given = self._given
        try:
            await self._workers.follow()
        except Unavailable as error:
            _log.warning("%s", error)
            await asyncio.sleep(_TICK_S)
        else:
            self._followed = max(self._followed, given)
            self._forget_needless_failure()
            self._notify()

    def _forget_needless_failure(self) -> None:
        """Forget a failed reload that nothing needs any more.

        Such a reload is not retried, so no success would end the trouble.
        """
        worker = self._workers.live
        if self._workers.reloads_fail and worker and not (worker.behind(self._wanted) or worker.worn):
            self._trouble, self._workers.reloads_fail = None, False

    async def _reconsider_left_out(self) -> None:
        while True:
            if await self._reloads.reconsider():
                await self._follow()
            await asyncio.sleep(_TICK_S)

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(_TEND_EVERY_S)
            await self._workers.tend()
            self._forget_needless_failure()

    async def _revive_after_crashes(self) -> None:
        backoff = Backoff(first_s=0.1, cap_s=10, steady_s=_STEADY_S)
        reported = None
        while True:
            await self._until(
                lambda: bool(self._workers.current) and not (self._workers.live or self._workers.closed)
            )
            dead = self._workers.current
            assert dead
            if dead is not reported:
                _log.error("HAProxy %d has ended with %d", dead.process.pid, await dead.process.ended())
                self._metrics.crashes.inc()
                reported = dead
            try:
                await self._workers.revive()
            except Unavailable as error:
                _log.error("%s", error)
                self._trouble, dead.spoiled = str(error), True
            else:
                self._trouble = self._trouble if self._workers.reloads_fail else None
            self._notify()
            await asyncio.sleep(backoff.next_s())

    def _needs_reload(self) -> bool:
        worker = self._workers.current
        return worker is None or worker.behind(self._wanted) or self._choice.untried

    async def _reload_when_due(self) -> None:
        backoff = Backoff(first_s=1, cap_s=60)
        retry_at = -math.inf

        def renewal_due() -> bool:
            worker = self._workers.current
            wanted = worker is None or worker.behind(self._wanted) or worker.worn
            # What was given since a failure may be its cure.
            return wanted and (time.monotonic() >= retry_at or self._given > self._attempted)

        await self._until(lambda: self._wanted.revision > 0)
        while True:
            await self._until(lambda: not self._workers.closed and (self._choice.trial_due or renewal_due()))
            given, began = self._given, time.monotonic()
            if await self._reload(renewal_due()):
                backoff.reset()
                retry_at = -math.inf
            else:
                retry_at = time.monotonic() + backoff.next_s()
                if self._workers.reloads_fail:
                    await self._follow()
            self._attempted = given
            self._notify()
            await asyncio.sleep(began + self._interval_s - time.monotonic())

    async def _reload(self, renew: bool) -> bool:
        """Reload with the template asked for, or else the last that worked. Return False if both fail."""
        asked, good = self._choice.asked, self._choice.good
        if self._choice.trial_due or not good:
            if not (failure := await self._reloads.attempt(asked)):
                self._trouble = None
                return True
            self._choice.failed(asked, failure)
        if good and renew:
            self._trouble = await self._reloads.attempt(good.template)
            self._workers.reloads_fail = self._trouble is not None
        return bool(good) and not self._workers.reloads_fail

    def _notify(self) -> None:
        self._progressed.set()
        self._progressed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await until_set(self._progressed, _TICK_S)

    def _report_through_gauges(self) -> None:
        workers = self._workers
        self._metrics.processes.set_function(lambda: len(workers.processes))
        self._metrics.memory.set_function(lambda: sum(resident_bytes(each.pid) for each in workers.processes))
        self._metrics.left_out.set_function(lambda: len(self.left_out))
        self._metrics.spares.set_function(
            lambda: workers.current.ledger.spares if workers.current and workers.current.ledger else 0
        )


def _reload_interval_s(env: Mapping[str, str]) -> float:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m)", env.get("RELOAD_INTERVAL") or "5s")
    if not found:
        raise Refused("the setting RELOAD_INTERVAL must be a time such as 500ms, 5s or 1m")
    return float(found[1]) * {"ms": 0.001, "s": 1, "m": 60}[found[2]]

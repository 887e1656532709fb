"""This module writes this router's entry into each Route's status. Only the holder of the Lease runs it."""

import asyncio
from collections.abc import AsyncIterator

from underway.api import ROUTE, Route, timestamp
from underway.core import Clock, WorkQueue
from underway.core.kube import Events, NotFound
from underway.ingress.impl.entries import Router, Update, update
from underway.ingress.impl.figures import Figures
from underway.ingress.impl.operator import ROLE, RouteOperator

_WRITES_PER_S = 100


class StatusWriter:
    def __init__(
        self, operator: RouteOperator, router: Router, events: Events, figures: Figures, clock: Clock
    ) -> None:
        self._operator = operator
        self._router = router
        self._events = events
        self._figures = figures
        self._clock = clock
        self._backlog: set[str] = set()

    async def run(self) -> None:
        await self._operator.started.wait()
        self._figures.backlog.set_function(lambda: len(self._backlog))
        try:
            await WorkQueue(ROLE, self._reconcile, workers=1).run(self._changes())
        finally:
            self._backlog.clear()

    async def _changes(self) -> AsyncIterator[str]:
        async for name in self._operator.changes():
            self._backlog.add(name)
            yield name

    async def _reconcile(self, name: str) -> None:
        route, now = self._operator.routes.get(name), timestamp(self._clock.date())
        if route and (needed := update(route, self._operator.verdict(name), self._router, now)):
            await self._write(name, route, needed)
        self._backlog.discard(name)

    async def _write(self, name: str, route: Route, needed: Update) -> None:
        """Patch the status. After a conflict, the queue tries again with what the watch has brought."""
        started = self._clock.now()
        try:
            await self._operator.routes.patch_status(name, needed.patch)
        except NotFound:
            return
        else:
            self._figures.writes.inc()
            for reason, message in needed.warnings:
                self._events.warning(ROLE, ROUTE, route, reason, message)
        finally:
            await asyncio.sleep(started + 1 / _WRITES_PER_S - self._clock.now())

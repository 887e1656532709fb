"""This module writes this router's entry into each Route's status. Only the holder of the Lease runs it."""

import asyncio
from collections.abc import AsyncIterator

from underway.api import ROUTE, Route, timestamp
from underway.core import Clock, WorkQueue
from underway.core.kube import Events, NotFound
from underway.ingress.impl.entries import Router, Update, update
from underway.ingress.impl.metrics import OperatorMetrics
from underway.ingress.impl.operator import ROLE, RouteOperator

_WRITES_PER_S = 100


async def write_statuses(
    operator: RouteOperator, router: Router, events: Events, metrics: OperatorMetrics, clock: Clock
) -> None:
    backlog: set[str] = set()

    async def changes() -> AsyncIterator[str]:
        async for name in operator.changes():
            backlog.add(name)
            yield name

    async def reconcile(name: str) -> None:
        route, now = operator.routes.get(name), timestamp(clock.date())
        if route and (needed := update(route, operator.verdict(name), router, now)):
            await write(name, route, needed)
        backlog.discard(name)

    async def write(name: str, route: Route, needed: Update) -> None:
        """Patch the status. After a conflict, the queue tries again with what the watch has brought."""
        started = clock.now()
        try:
            await operator.routes.patch_status(name, needed.patch)
        except NotFound:
            return
        else:
            metrics.writes.inc()
            for reason, message in needed.warnings:
                events.warning(ROLE, ROUTE, route, reason, message)
        finally:
            await asyncio.sleep(started + 1 / _WRITES_PER_S - clock.now())

    await operator.started.wait()
    metrics.backlog.set_function(lambda: len(backlog))
    try:
        await WorkQueue(ROLE, reconcile, workers=1).run(changes())
    finally:
        backlog.clear()

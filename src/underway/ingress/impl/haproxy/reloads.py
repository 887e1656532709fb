"""This module attempts a reload with a given template, and decides which routes the reload leaves out."""

import logging
from itertools import count

from underway.core import Refused, Unavailable
from underway.ingress.impl.haproxy.builds import Builder
from underway.ingress.impl.haproxy.choice import Choice
from underway.ingress.impl.haproxy.files import WorkingDir
from underway.ingress.impl.haproxy.wanted import Wanted
from underway.ingress.impl.haproxy.workers import Workers
from underway.ingress.impl.metrics import ProxyMetrics
from underway.ingress.templates import Template

_MOST_FAULTS = 100

_log = logging.getLogger("ingress")


class Reloads:
    def __init__(
        self,
        folder: WorkingDir,
        wanted: Wanted,
        choice: Choice,
        workers: Workers,
        spares: int,
        metrics: ProxyMetrics,
    ) -> None:
        self._folder = folder
        self._wanted = wanted
        self._choice = choice
        self._workers = workers
        self._spares = spares
        self._metrics = metrics
        self._serials = count(1)

    async def attempt(self, template: Template | None) -> str | None:
        """Reload with the template. Return why that has failed, or None if it has worked."""
        worker, good, proven = self._workers.current, self._choice.good, self._choice.has_worked(template)
        # While another template serves, no more routes are left out for the sake of this one.
        replacing = bool(template and good and not proven)
        faults = self._choice.faults(template)
        if replacing and good and good.template is None:
            faults |= self._wanted.unverifiable_faults()
        inherited = list(faults)
        try:
            build = await self._builder(template).build(
                self._wanted.snapshot(own_template=template is None),
                self._wanted.revision,
                faults,
                spares=self._spares,
                recent=self._wanted.changed_since(worker.build.revision if worker else 0),
                most_faults=0 if replacing else _MOST_FAULTS,
                proven=template is None or good is not None,
            )
            await self._workers.replace(build)
        except (Refused, Unavailable) as error:
            _log.error("the reload has failed: %s", error)
            self._metrics.reloads.labels("failed").inc()
            return str(error)
        for key, fault in build.faults.items():
            _log.warning("leaving out the route %s: %s", key, fault.reason)
        if not proven:
            self._wanted.doubt(self._wanted.left_out(own_template=False))
        self._wanted.rendered(build.revision, build.faults)
        self._wanted.doubt(inherited)
        self._choice.worked(template)
        self._metrics.reloads.labels("ok").inc()
        return None

    async def reconsider(self) -> bool:
        """Try one left-out route alone, which takes no search or reload. Return False if none is due."""
        worker = self._workers.live
        if not worker or self._workers.reloads_fail or not (route := self._wanted.take_doubted()):
            return False
        try:
            reason = await self._builder(worker.build.template).failure(
                {route.key: route}, self._wanted.endpoints
            )
        except Unavailable:
            self._wanted.doubt([route.key])
            return False
        self._wanted.judged(route, reason)
        return True

    def _builder(self, template: Template | None) -> Builder:
        return Builder(self._folder, template, next(self._serials))

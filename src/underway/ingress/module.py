"""This module wires one replica of the ingress."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from underway.api import ROUTE, Metadata
from underway.core import Clock, Supervisor, Unavailable
from underway.core.kube import ENDPOINT_SLICE, POD, Events, KubeModule, Pod
from underway.ingress.impl.defaults import Defaults
from underway.ingress.impl.entries import Router
from underway.ingress.impl.haproxy import HAProxy
from underway.ingress.impl.metrics import OperatorMetrics
from underway.ingress.impl.operator import RouteOperator
from underway.ingress.impl.reporting import routes_report
from underway.ingress.impl.status import write_statuses
from underway.ingress.impl.template_source import Reader, TemplateSource
from underway.ingress.report import COMPONENT, RouteReport, State
from underway.ingress.routes import Catalogue
from underway.ingress.templates import Setting

_SETTLING_S = 1.0
_TROUBLES_S = 1.0


class IngressModule:
    def __init__(
        self,
        cluster: KubeModule,
        env: Mapping[str, str],
        read_template: Reader,
        haproxy: Path,
        mounts: Path,
        memory: Path,
        clock: Clock,
    ) -> None:
        """Raise Refused for a bad setting."""
        self._cluster = cluster
        self._clock = clock
        self._router = Router.of(env)
        self._catalogue = Catalogue(env)
        self._defaults = defaults = Defaults(mounts, memory, clock.date())
        setting = Setting(
            env=env, default_certificate=defaults.certificate, default_destination_ca=defaults.destination_ca
        )
        self.proxy = HAProxy(haproxy, setting, cluster.metrics, memory=memory)
        self._template = TemplateSource(read_template, self.proxy)
        self._operator: RouteOperator | None = None
        self._metrics = OperatorMetrics(cluster.metrics)
        self._metrics.troubles.set_function(lambda: len(self._troubles()))

    async def start(self, owner: Supervisor, pod: Metadata) -> Callable[[], Awaitable[None]]:
        """Wait for a template and for the lists of what to serve. Return what the leader is to run."""
        events = self._cluster.events(owner, pod.name)
        owner.start("proxy", self.proxy.run)
        owner.start("defaults", self._defaults.run)
        owner.start("template", self._template.run)
        owner.start("troubles", lambda: self._announce_troubles(events, Pod(metadata=pod)))
        await self._template.found.wait()
        routes = await self._cluster.store_everywhere(owner, ROUTE)
        slices = await self._cluster.store_everywhere(owner, ENDPOINT_SLICE)
        self._operator = operator = RouteOperator(
            routes, slices, self._cluster.everywhere, self._catalogue, self.proxy, self._clock
        )
        operator.start(owner)
        self._metrics.routes.labels("admitted").set_function(lambda: len(operator.admitted))
        self._metrics.routes.labels("rejected").set_function(lambda: len(operator.rejected))
        return lambda: write_statuses(operator, self._router, events, self._metrics, self._clock)

    async def state(self) -> State:
        """Reread the template before answering, so that whoever has just changed it hears of the new one."""
        settled = False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING_S):
                await self._template.reread()
                await self.proxy.settled()
                settled = True
        return State(serving=self.proxy.serving, settled=settled, troubles=self._troubles())

    async def routes(self) -> list[RouteReport]:
        if not (self._operator and self._operator.started.is_set()):
            raise Unavailable("it has not read the routes yet")
        return await routes_report(self._operator, self.proxy.pending)

    def _troubles(self) -> tuple[str, ...]:
        return tuple(filter(None, (self._template.trouble, self.proxy.trouble, *self._defaults.troubles)))

    async def _announce_troubles(self, events: Events, pod: Pod) -> None:
        """Emit an Event for each new trouble.

        This is not left to the leader, since in a rollout it is the new replica that has the troubles.
        """
        announced: tuple[str, ...] = ()
        while True:
            await asyncio.sleep(_TROUBLES_S)
            troubles = self._troubles()
            for each in troubles:
                if each not in announced:
                    events.warning(COMPONENT, POD, pod, "NotInForce", each)
            announced = troubles

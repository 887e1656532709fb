"""This module presents the agent's cluster to the link with the masters."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from underway import __version__
from underway.agent.binding import BindingOperator
from underway.agent.engine import EngineResourceOperator
from underway.api import EngineSpec, names
from underway.clusters.link.datasets import DatasetCall, DatasetNews, RunLoader
from underway.clusters.link.messages import (
    AgentReport,
    Call,
    EngineGone,
    EngineReport,
    MakeOffer,
    Offer,
    PutEngine,
    RecallCredentials,
    RouterCall,
    SetBindable,
    SetCertificate,
    SetCredentials,
    SetLayout,
    SetPassages,
    SetReaders,
    SetRoute,
)
from underway.clusters.link.upgrades import AdmitNode, ChartCall, FetchImage, MarkNode, NodeCall
from underway.clusters.membership import TUNNEL, OwnIdentity, exposed_address
from underway.core import Refused, Termination, Unavailable
from underway.core.kube import Forbidden, Service, Store
from underway.datasets.operator import ClusterLoaders
from underway.releases.charts import ChartUpgrades
from underway.releases.nodes import NodeUpgrades
from underway.router import Routers

_Beginning = (
    PutEngine | SetLayout | RunLoader | SetCredentials | MakeOffer | FetchImage | MarkNode | AdmitNode
)


@dataclass(frozen=True, kw_only=True)
class TopologyAgent:
    own_engines: EngineResourceOperator
    routers: Routers
    loaders: ClusterLoaders
    bindings: BindingOperator
    identity: OwnIdentity
    gateways: Store[Service]
    termination: Termination
    binds: bool
    upgrades: tuple[NodeUpgrades, ChartUpgrades] | None
    make_offer: Callable[[], Awaitable[Offer]]
    keep_placeholders: Callable[[Mapping[str, EngineSpec]], Awaitable[None]]
    store_credentials: Callable[[SetCredentials], Awaitable[None]]

    def about(self) -> AgentReport:
        return AgentReport(
            version=__version__,
            gateway=exposed_address(self.gateways.get(names.GATEWAY), TUNNEL),
            terminating=self.termination.begun,
            binds=self.binds,
            sets_services=True,
            takes_router_keys=True,
            pools=True,
            renewal=self.identity.renewal(),
            routers=self.routers.report(),
        )

    def engines(self) -> Sequence[str]:
        return self.own_engines.names()

    def report(self, engine: str) -> EngineReport | EngineGone:
        report = self.own_engines.report(engine)
        if isinstance(report, EngineReport) and (detours := self.routers.detours(report.spec.subdomain)):
            return replace(report, detours=detours)
        return report

    def changes(self) -> AsyncIterator[str]:
        return self.own_engines.changes()

    def take_repeats(self) -> Sequence[str]:
        return self.own_engines.take_repeats()

    def dataset_news(self) -> AsyncIterator[DatasetNews]:
        return self.loaders.news()

    async def wind_down(self) -> str:
        """Take one step to finish or give back what a release has begun, and return what is still awaited."""
        try:
            return "; ".join(filter(None, [await each.wind_down() for each in self.upgrades or ()]))
        except Forbidden as error:
            logging.getLogger("topology-agent").warning("leaving a release's work as it is: %s", error)
            return ""
        except (Refused, Unavailable) as error:
            return str(error)

    async def perform(self, call: Call) -> object:
        """Carry out a call from the masters.

        An agent that is terminating still does what it takes to move an active away.
        """
        if isinstance(call, _Beginning):
            async with self.termination.forbidding():
                return await self._perform(call)
        if (
            self.termination.begun
            and isinstance(call, SetRoute | SetReaders | SetPassages)
            and not self.routers.knows(call.subdomain)
        ):
            return None
        return await self._perform(call)

    async def _perform(self, call: Call) -> object:
        if isinstance(call, DatasetCall):
            return await self.loaders.perform(call)
        if isinstance(call, RouterCall):
            await self.routers.perform(call)
            return None
        if isinstance(call, NodeCall | ChartCall):
            if self.upgrades is None:
                raise Refused("its agent lacks the rights for a release; set releases.enabled in its values")
            nodes, charts = self.upgrades
            if isinstance(call, NodeCall):
                return await nodes.perform(call)
            return await charts.perform(call, may_begin=not self.termination.begun)
        match call:
            case SetBindable():
                await self.bindings.set_bindable(call)
            case SetCredentials():
                await self.store_credentials(call)
            case RecallCredentials():
                return await self.own_engines.recall_credentials(call.subdomain)
            case SetCertificate():
                await self.identity.renew(call.certificate)
            case MakeOffer():
                if call.unplaced is not None:
                    await self.keep_placeholders(call.unplaced)
                return await self.make_offer()
            case _:
                await self.own_engines.perform(call)
                return self.report(call.engine)
        return None

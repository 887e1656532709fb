"""All that the subdomain-operator's decisions may rest on."""

from collections.abc import Mapping
from dataclasses import dataclass

from underway.api import EngineSpec, Order, Record, SubdomainSpec
from underway.availability import Snapshot, Wait
from underway.drivers import Driver
from underway.link import EngineReport


@dataclass(frozen=True, kw_only=True)
class Rollout:
    snapshot: Snapshot
    spec: SubdomainSpec
    driver: Driver
    reports: Mapping[str, EngineReport]
    approved: frozenset[str] = frozenset()
    orders: tuple[Order, ...] = ()
    now: float = 0.0
    blocked: Wait | None = None
    """Why the spec may not be acted on. What is under way is still finished."""

    @property
    def record(self) -> Record:
        return self.snapshot.record

    @property
    def serving(self) -> bool:
        state = self.snapshot.running(self.record.active)
        return state is not None and state.posture.mode == "open" and self.record.stamped_epoch > 0

    def wanted(self, engine: str) -> EngineSpec:
        template = None
        if report := self.reports.get(engine):
            approved = report.pending_template in self.approved
            template = report.pending_template if approved else report.spec.approved_template
        return EngineSpec(
            subdomain=self.snapshot.subdomain,
            driver=self.spec.driver,
            image=self.spec.image,
            storage=self.spec.storage,
            resources=self.spec.resources,
            config=self.spec.config,
            approved_template=template,
            order=self._order(engine) or (report.spec.order if report else None),
        )

    def _order(self, engine: str) -> Order | None:
        order = next((order for order in self.orders if order.engine == engine), None)
        # Data is erased only while another engine is serving it.
        erasable = self.serving and engine != self.record.active.engine
        return order if order and (order.action != "Reseed" or erasable) else None

    def outdated(self, engine: str) -> bool:
        report = self.reports.get(engine)
        return report is not None and not self.blocked and report.spec != self.wanted(engine)

    def sound(self, engine: str, for_s: float = 0) -> bool:
        """It does its job: it serves, or it has kept up with the active for that long."""
        report = self.reports.get(engine)
        if report is None or report.phase != "Running" or not self.serving:
            return False
        return engine == self.record.active.engine or self.snapshot.in_sync_for(engine, for_s)

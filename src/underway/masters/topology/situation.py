"""This module holds all the facts that the subdomain-operator's decisions may rest on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from underway.api import EngineSettings, EngineSpec, Order, Record, Storage, SubdomainSpec, Wait, names
from underway.availability import Snapshot
from underway.clusters.link import Fate, RoutersReport
from underway.clusters.link.messages import EngineReport
from underway.clusters.placement import Advice
from underway.drivers import Driver
from underway.masters.topology.reloads import takes_live, why_restart


@dataclass(frozen=True, kw_only=True)
class Rollout:
    snapshot: Snapshot
    spec: SubdomainSpec
    driver: Driver
    reports: Mapping[str, EngineReport]
    generation: int = 0
    approved: frozenset[str] = frozenset()
    paused: bool = False
    release: str = ""
    """This Release is yet to stop the sub-domain's engines."""
    orders: tuple[Order, ...] = ()
    now: float = 0.0
    blocked: Wait | None = None
    """This says why the spec may not be acted on. Work that is under way is still finished."""
    held: bool = False
    """If this is set, each engine keeps its settings. Engines are still recovered, added and removed."""
    advice: Advice = field(default_factory=Advice)
    fates: Mapping[str, Fate] = field(default_factory=dict)
    """The fates are keyed by cluster."""
    routers: Mapping[str, RoutersReport] = field(default_factory=dict)
    """Each cluster whose agent is connected has a report here."""
    away: frozenset[str] = frozenset()
    """The agents of these clusters are not connected. Nothing is known to be missing there."""
    in_flight_s: float = 0.0
    """This leader has seen the present launch go without a node for this long."""
    cordons_s: float = math.inf
    """This leader has seen the same engines' nodes cordoned for this long."""
    lagging_s: float = math.inf
    """This leader has seen an engine of the pair behind for this long, with the same partner."""
    spare_behind_s: float = 0.0
    """This leader has seen the spare out of sync for this long."""
    spare_idle_s: float = 0.0
    """For this long the spare has not been catching up either, or has been on its way out."""

    @property
    def record(self) -> Record:
        return self.snapshot.record

    @property
    def holder(self) -> str | None:
        """This engine has the permit for planned work. One that is only offered the permit does not count."""
        permit = self.record.permit
        return permit.engine if permit and permit.stage != "Offered" else None

    @property
    def pair(self) -> list[str]:
        """These are the members but for the spare."""
        return [each for each in self.record.members if each != self.record.spare_member]

    @property
    def heir(self) -> str | None:
        """A rollout moves the active to this engine. That is the partner, unless the partner is the spare."""
        record = self.record
        if record.partner is None or record.partner.engine != record.spare_member:
            return record.partner.engine if record.partner else None
        return next((each for each in self.pair if each != record.active.engine), record.partner.engine)

    @property
    def size(self) -> int:
        """The sub-domain is to have this many engines at present."""
        return self.spec.engines + (self.record.spare_member is not None)

    @property
    def free_names(self) -> tuple[str, ...]:
        ordinals = (names.engine_name(self.snapshot.subdomain, each + 1) for each in range(names.MAX_ORDINAL))
        return tuple(name for name in ordinals if name not in self.record.members and not self._lingers(name))

    def _lingers(self, engine: str) -> bool:
        """An engine that is still to be removed keeps its name, and its home, until it has gone."""
        spare = self.record.spare
        unheard = self.silent(engine) and self.record.cluster_of(engine) in self.fates
        return engine in self.reports or unheard or (spare is not None and spare.engine == engine)

    def fate(self, engine: str) -> Fate:
        return self.fates.get(self.record.cluster_of(engine) or "", "staying")

    def silent(self, engine: str) -> bool:
        return self.record.cluster_of(engine) in self.away

    @property
    def staying(self) -> list[str]:
        return [
            each for each in self.record.members if self.fate(each) == "staying" and each != self.replaced
        ]

    @cached_property
    def replaced(self) -> str | None:
        """This engine is the next to make way for one with a volume of the wanted class. The active is last.

        Engines in a departing cluster go before it. A pause lets only a replacement that has begun finish.
        """
        record = self.record
        if any(self.fate(each) != "staying" for each in record.members):
            return None
        if self.paused and len(record.members) <= self.spec.engines:
            return None
        return min(
            filter(self.on_other_class, sorted(record.members, reverse=True)),
            key=lambda each: (each != self.holder, each == record.active.engine, self.sound(each)),
            default=None,
        )

    def class_for(self, engine: str) -> str:
        return self.spec.in_cluster(self.record.cluster_of(engine)).storage.class_name

    def on_other_class(self, engine: str) -> bool:
        """Return whether the engine has a volume, of another class than the one that the spec names."""
        report, home = self.reports.get(engine), self.record.home_of(engine)
        if not (report and home and home.landed and (wanted := self.class_for(engine))):
            return False
        if report.storage_class is None:
            # An agent of Underway 0.2.0 tells only what it was asked for.
            return report.spec.storage.class_name not in ("", wanted)
        return report.storage_class != wanted

    @property
    def has_refuge(self) -> bool:
        return "staying" in self.fates.values()

    @property
    def serving(self) -> bool:
        state = self.snapshot.running(self.record.active)
        return state is not None and state.posture.mode == "open" and self.record.stamped_epoch > 0

    def wanted(self, engine: str) -> EngineSpec:
        template, settings = None, self._settings(engine)
        if report := self.reports.get(engine):
            approved = report.pending_template in self.approved and not self.paused
            template = report.pending_template if approved else report.spec.approved_template
        spec = EngineSpec(
            **settings.engine_settings(),
            subdomain=self.snapshot.subdomain,
            nodes=home.nodes if (home := self.record.home_of(engine)) else (),
            approved_template=template,
            order=self._order(engine)
            or self._reseed_for_format(engine)
            or self._restart_for_config(engine, settings)
            or (report.spec.order if report else None),
            in_place=report is not None and report.spec.in_place,
        )
        if report and not report.current_agent:
            # An agent of the last release gives no engine TLS, and could never report that it is turned off.
            spec = replace(spec, internal_tls=report.spec.internal_tls)
        if report and spec != report.spec:
            return replace(spec, in_place=report.current_agent and self._takes_live(report, spec))
        return spec

    def _settings(self, engine: str) -> EngineSettings:
        own = self.spec.in_cluster(self.record.cluster_of(engine))
        if present := self.reports.get(engine):
            own = replace(own, storage=self._storage(present, own.storage))
        # Until the approval, the spare keeps a copy that the present image can go on from.
        held = self.held or (engine == self.record.spare_member and self.needs_approval(self.spec.image))
        if not (held and (report := present or self._model_for(engine))):
            return own
        if report.engine != engine and self.spec.per_cluster:
            # Another engine's storage class or nodes may not exist in this one's cluster.
            return replace(report.spec, storage=own.storage, resources=own.resources, pod=own.pod)
        if report.engine != engine:
            return replace(
                report.spec, storage=replace(report.spec.storage, class_name=own.storage.class_name)
            )
        return report.spec

    def _storage(self, report: EngineReport, wanted: Storage) -> Storage:
        """Return what an engine's own volume can take. One that is to be replaced is left as it is."""
        if self.on_other_class(report.engine):
            return report.spec.storage
        possible = wanted.following(report.spec.storage)
        return possible if report.storage_class is None else replace(possible, class_name=wanted.class_name)

    def _model_for(self, engine: str) -> EngineReport | None:
        """Return the report of another engine whose settings suit the data."""
        present = self.record.data_format
        others = (name for name in (self.record.active.engine, *self.reports) if name != engine)
        suited = (name for name in others if present is None or self.format_of(name) in (None, present))
        return next(filter(None, map(self.reports.get, suited)), None)

    def can_make(self, engine: str) -> bool:
        """Return whether the engine has a home that takes it, and there are settings to create it with."""
        if not self.record.home_of(engine) or self.silent(engine) or self.fate(engine) == "terminating":
            return False
        return not self.blocked and (not self.held or self._model_for(engine) is not None)

    def _order(self, engine: str) -> Order | None:
        order = next((order for order in self.orders if order.engine == engine), None)
        return order if order and (order.action != "Reseed" or self._erasable(engine)) else None

    def _erasable(self, engine: str) -> bool:
        """Return whether the engine's data may be erased, which needs another engine to be serving it."""
        return self.serving and engine != self.record.active.engine

    def _reseed_for_format(self, engine: str) -> Order | None:
        if not self.goes_back(engine):
            return None
        why = f"{self.spec.image} cannot read what it has stored"
        return Order(
            id=f"format-{self.record.revision}", engine=engine, action="Reseed", why=why, by_person=False
        )

    def _restart_for_config(self, engine: str, settings: EngineSettings) -> Order | None:
        report, observation = self.reports.get(engine), self.snapshot.engines.get(engine)
        answers = observation is not None and observation.state is not None
        if report is None or not (why := why_restart(self.driver, report, settings, answers)):
            return None
        name = f"config-{self.record.revision}-{self.generation}"
        return Order(id=name, engine=engine, action="Restart", why=why, by_person=False)

    def needs_approval(self, image: str) -> bool:
        """Return whether the image's data format is later than the active's, and is not approved yet."""
        present, wanted = self.record.data_format, self.image_format(image)
        return present is not None and wanted is not None and wanted > present and image not in self.approved

    def goes_back(self, engine: str) -> bool:
        """Return whether the spec's image cannot read what this standby has stored."""
        standby = engine != self.record.active.engine and not self.held
        return standby and self.cannot_read(self.image_format(self.spec.image), self.format_of(engine))

    def format_of(self, engine: str) -> int | None:
        report = self.reports.get(engine)
        return (self._told_format(engine) or self.image_format(report.spec.image)) if report else None

    def image_format(self, image: str) -> int | None:
        """Return an image's data format.

        A tag may move, or tell nothing, so the engines that run the image are believed first.
        """
        told = (self._told_format(name) for name, each in self.reports.items() if each.spec.image == image)
        return max(filter(None, told), default=self.driver.data_format(image))

    def _told_format(self, engine: str) -> int | None:
        """Return the data format that the engine reports, if its phase is Running.

        In any other phase, the process that answers may still be of an earlier image.
        """
        state = self.snapshot.usable(engine)
        return state.data_format if state and self.reports[engine].phase == "Running" else None

    def cannot_read(self, own: int | None, other: int | None) -> bool:
        return own is not None and other is not None and not self.driver.reads(own, other)

    def held_back(self, engine: str) -> bool:
        """Return whether the engine cannot copy from the partner until the partner is rolled back too."""
        partner = self.record.partner
        if partner is None or engine == self.record.active.engine:
            return False
        return self.cannot_read(self.format_of(engine), self.format_of(partner.engine))

    def outdated(self, engine: str) -> bool:
        """Return whether the engine must be stopped to get its new spec."""
        if self.goes_back(engine) and not self._erasable(engine):
            return False
        return self._differs(engine) and not self.reloadable(engine)

    def reloadable(self, engine: str) -> bool:
        return self._differs(engine) and self._takes_live(self.reports[engine], self.wanted(engine))

    def _takes_live(self, report: EngineReport, wanted: EngineSpec) -> bool:
        # An agent of 0.2.0 applies a pending pod template with any new spec.
        if report.phase not in ("Running", "Starting") or (
            report.pending_template and not report.current_agent
        ):
            return False
        same_engine = replace(report.spec, in_place=wanted.in_place, **wanted.engine_settings()) == wanted
        return same_engine and takes_live(self.driver, report, wanted)

    def _differs(self, engine: str) -> bool:
        report = self.reports.get(engine)
        if report is None or self.blocked or self.fate(engine) == "terminating":
            return False
        return report.spec != self.wanted(engine)

    def serves(self, engine: str) -> bool:
        """Return whether the engine is the active and is open, whatever its companions do.

        The companions may need a new spec or a restart.
        """
        report = self.reports.get(engine)
        return engine == self.record.active.engine and self.serving and report is not None and report.runs

    def sound(self, engine: str, for_s: float = 0) -> bool:
        """Return whether the engine serves, or has kept up with the active for `for_s` seconds."""
        report = self.reports.get(engine)
        if report is None or report.phase != "Running" or not self.serving:
            return False
        return engine == self.record.active.engine or self.snapshot.in_sync_for(engine, for_s)

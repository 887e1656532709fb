"""This module lets the operators of one sub-domain take turns, on engines that obey at once."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from msgspec.structs import replace

from underway.api import Barrier, Record, Subdomain, SubdomainSpec, Wait, names
from underway.availability import Commit, Routed, Send, Snapshot, Standing, decide, wanted_barrier
from underway.cli.planning import wording
from underway.cli.planning.engines import IdealEngines
from underway.cli.planning.loads import IdealLoaders
from underway.cli.planning.plan import Action, Step
from underway.clusters.link import Heard, RoutersReport
from underway.clusters.link.messages import AgentReport, DropEngine, EngineCall, PutEngine, SetRoute
from underway.clusters.placement import Forecast
from underway.drivers import Drivers
from underway.masters.topology import (
    CORDONS_S,
    Outlook,
    Rollout,
    blocked,
    dataset_wait,
    demand,
    engines_of,
    held_for_data,
    new_record,
    next_step,
    root_cause,
    size_of_copy,
    steered,
    teardown_step,
    why_blocked,
)
from underway.releases.operator import Tenant

_MOST_DECISIONS = 2000
_SIDE_BY_SIDE = 20
_PRESENT = AgentReport(routers=RoutersReport(relays=True))
ENDLESS = Wait("Endless", "its steps would go round in a circle", "underway status")


@dataclass(frozen=True)
class Simulation:
    """A simulation holds what all of a plan's sub-domains share."""

    outlook: Outlook
    drivers: Drivers
    forecast: Forecast
    missing_config_maps: Set[str]
    steps: list[Step]
    _spares: deque[str] = field(default_factory=deque)

    def spare_gone(self, engine: str) -> None:
        """Give back the room of the earliest spare. A plan takes one by one what really goes side by side."""
        if engine not in self._spares:
            self._spares.append(engine)
        if len(self._spares) > _SIDE_BY_SIDE:
            self.forecast.vacate(self._spares.popleft())


class SimulatedSubdomain:
    def __init__(self, subdomain: Subdomain, simulation: Simulation) -> None:
        self.name = subdomain.name
        self.wait: Wait | None = None
        self._subdomain = subdomain
        self._simulation = simulation
        self._driver = simulation.drivers[subdomain.spec.driver]
        self._record = replace(subdomain.status.record or new_record(subdomain, {}), aborted=None)
        self._engines = IdealEngines(simulation.outlook.reports.get(self.name, ()), self._record)
        self._loaders = IdealLoaders(subdomain, simulation.missing_config_maps)
        self._routed: str | Routed = Routed.UNKNOWN
        self._ending = subdomain.deleting
        self._blocked = why_blocked(subdomain, subdomain.spec.operator_version, simulation.drivers)

    @property
    def resource(self) -> Subdomain:
        return self._subdomain

    def apply_spec(self, spec: SubdomainSpec | None) -> None:
        """Give the sub-domain a new spec, or remove the sub-domain if `spec` is None."""
        old, metadata = self._subdomain.spec, self._subdomain.metadata
        if spec is None:
            self._ending = True
        elif spec != old:
            metadata = replace(metadata, generation=metadata.generation + 1)
            self._subdomain = replace(self._subdomain, spec=spec, metadata=metadata)
            self._blocked = blocked(spec, spec.operator_version, self._simulation.drivers)
            for text in wording.changes_for_clients(old, spec):
                self._note("set", self.name, text)

    def reserve(self, release: str | None) -> None:
        metadata = self._subdomain.metadata
        said = {key: value for key, value in metadata.annotations.items() if key != names.RELEASE_ANNOTATION}
        said |= {names.RELEASE_ANNOTATION: release} if release else {}
        self._subdomain = replace(self._subdomain, metadata=replace(metadata, annotations=said))

    def mark(self, engines: Iterable[str], marked: bool) -> None:
        for engine in engines:
            self._engines.change(engine, marked=marked)

    def restart(self, engines: Iterable[str]) -> None:
        for engine in engines:
            self._engines.restart(engine)

    def tenant(self) -> Tenant:
        record = self._record
        active = self._snapshot().running(record.active)
        return Tenant(
            name=self.name,
            record=record,
            unready=self.wait.message if self.wait else None,
            has_writer=active is not None and active.writable,
            engines={
                name: Heard(report, record.cluster_of(name) or "", 0)
                for name, report in self._engines.reports.items()
            },
            takes_spare=self._subdomain.spec.takes_spare,
            reserved=names.RELEASE_ANNOTATION in self._subdomain.metadata.annotations,
        )

    def settle(self) -> None:
        """Take steps until none is left. `wait` then says what the sub-domain waits for, if anything."""
        for _ in range(_MOST_DECISIONS):
            self._engines.replace_ending_pod(self._record)
            snapshot = self._snapshot()
            if isinstance(controllers := decide(snapshot), Commit | Send):
                self._take(controllers, None)
            elif not self._operate(Standing(snapshot, controllers, None)):
                return
        self.wait = ENDLESS

    def _operate(self, standing: Standing) -> bool:
        """Take one step of the rollout, the teardown or a load, and return whether anything was done."""
        subdomain = self._present()
        rollout = self._rollout(subdomain, standing.snapshot)
        if self._ending:
            step = teardown_step(rollout, standing.waiting)
        elif self._loaders.advance(subdomain, engines_of(rollout), self._simulation.steps):
            return True
        else:
            step = next_step(rollout := held_for_data(rollout, subdomain, 0))
        if isinstance(step, Commit | Send):
            self._take(step, rollout)
            return True
        self.wait = step if self._ending else root_cause(step, standing, rollout) or dataset_wait(subdomain)
        return self.wait is not None and self._ask_person(self.wait)

    def _present(self) -> Subdomain:
        status = replace(
            self._subdomain.status, record=self._record, datasets=tuple(self._loaders.statuses.values())
        )
        return replace(self._subdomain, status=status)

    def _snapshot(self) -> Snapshot:
        record, spec = self._record, self._subdomain.spec
        addresses = {name: name for name in self._engines.reports}
        connected = self._simulation.outlook.connected
        return Snapshot(
            subdomain=self.name,
            record=record,
            engines=self._engines.observations(
                each for each in addresses if record.cluster_of(each) in connected
            ),
            addresses=addresses,
            detours=dict.fromkeys(addresses, addresses),
            routed=self._routed,
            phase_s=0,
            stopping=self._ending or record.parked,
            service_port=self._driver.port(spec),
            self_fence_s=self._driver.self_fence_s(spec),
            barrier=self._barrier(),
        )

    def _barrier(self) -> Barrier:
        """A plan knows nothing of the routers, so it foresees a seal only where all of them are the hub's."""
        agents = [
            _PRESENT if each == names.HUB else None for each in {names.HUB, *self._simulation.outlook.fates}
        ]
        reports = self._engines.reports.values()
        return wanted_barrier(self._record, self._subdomain.spec, self._driver, reports, agents)

    def _rollout(self, subdomain: Subdomain, snapshot: Snapshot) -> Rollout:
        outlook = self._simulation.outlook
        clusters = {*outlook.fates, *(home.cluster for home in self._record.homes)}
        rollout = Rollout(
            snapshot=snapshot,
            spec=subdomain.spec,
            driver=self._driver,
            reports=dict(sorted(self._engines.reports.items())),
            orders=subdomain.status.orders,
            blocked=self._blocked,
            fates=outlook.fates,
            away=frozenset(clusters.difference(outlook.connected)),
            cordons_s=CORDONS_S,
        )
        rollout = steered(rollout, subdomain)
        if self._ending:
            return rollout
        return dataclasses.replace(rollout, advice=self._simulation.forecast.advise(demand(rollout)))

    def _take(self, step: Commit | Send, rollout: Rollout | None) -> None:
        if isinstance(step, Commit):
            self._commit(step)
            return
        match call := step.call:
            case SetRoute(address=address):
                self._routed = address or Routed.HELD
            case PutEngine() if rollout:
                self._put(call, rollout)
            case _:
                assert isinstance(call, EngineCall)
                if isinstance(call, DropEngine):
                    self._note("remove", call.engine, wording.removal(call))
                    if call.with_volume:
                        self._simulation.spare_gone(call.engine)
                self._engines.obey(call, self._record)
        if step.then:
            self._commit(step.then)

    def _commit(self, commit: Commit) -> None:
        before, self._record = self._record, commit.record
        served, pooled = self._subdomain.status.record is not None, self._subdomain.spec.pooled
        if said := wording.of_commit(before, commit, served, pooled):
            final = self._why_no_way_back(before) if said[0] in wording.OPENINGS else None
            excuse = before.spare.excuse if before.spare and commit.reason == "Alone" else ""
            self._note(*said, final, no_spare=excuse or None)

    def _why_no_way_back(self, before: Record) -> str | None:
        active = self._record.active.engine
        image = self._engines.reports[active].spec.image
        present = before.data_format
        wanted = self._engines.told_format(active) or self._driver.data_format(image)
        if present is None or wanted is None or wanted <= present:
            return None
        return f"the present image cannot read what {image} writes"

    def _put(self, call: PutEngine, rollout: Rollout) -> None:
        engine, forecast = call.engine, self._simulation.forecast
        if (report := rollout.reports.get(engine)) is None:
            kept = forecast.has_volume(engine, self._record.cluster_of(engine) or "")
            copy = size_of_copy(rollout) if engine == self._record.spare_member else None
            self._note("launch", engine, wording.launch(engine, call.spec, kept, rollout.replaced, copy))
            self._engines.launch(call, forecast.node_of(engine))
            return
        restarts, text = rollout.outdated(engine), f"{engine}: {wording.changes(report.spec, call.spec)}"
        self._note(
            "restart" if restarts else "reload", engine, text, wording.why_final(report.spec, call.spec)
        )
        self._engines.obey(call, self._record)
        if restarts:
            self._engines.restart(engine, wording.erases(report.spec, call.spec))

    def _ask_person(self, wait: Wait) -> bool:
        """Go on as if a person had resumed or approved, and return whether that changes anything."""
        metadata = self._subdomain.metadata
        said = dict(metadata.annotations)
        if wait.reason == "Paused":
            del said[names.PAUSED_ANNOTATION]
        elif wait.reason in ("OneWayDoor", "AwaitingApproval"):
            earlier = said.get(names.APPROVED_ANNOTATION, "").split()
            tokens = *earlier, self._subdomain.spec.image, names.approval_of(metadata.generation)
            said[names.APPROVED_ANNOTATION] = " ".join(dict.fromkeys(tokens))
        if said == metadata.annotations:
            return False
        self._note("resume" if wait.reason == "Paused" else "approve", self.name, f"waits for `{wait.next}`")
        self._subdomain = replace(self._subdomain, metadata=replace(metadata, annotations=said))
        return True

    def _note(
        self,
        action: Action,
        subject: str,
        text: str,
        irreversible: str | None = None,
        no_spare: str | None = None,
    ) -> None:
        self._simulation.steps.append(
            Step(
                action=action,
                subject=subject,
                text=text,
                cluster=self._record.cluster_of(subject),
                subdomain=self.name,
                irreversible=irreversible,
                no_spare=no_spare,
            )
        )

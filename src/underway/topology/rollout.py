"""The subdomain-operator's decisions: one engine at a time, standby first, each finished before the next.

It only asks for the permit. Making an engine dispensable, by switchover if need be, is the keeper's job.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from underway.api import EngineSpec, Permit, Record, SubdomainSpec, names
from underway.availability import SETTLE_S, Send, Snapshot, Step, Wait, commit, engine_logs
from underway.link import DropEngine, EngineReport, PutEngine

SYNC_LOOP_COPIES = 3


@dataclass(frozen=True, kw_only=True)
class Rollout:
    snapshot: Snapshot
    spec: SubdomainSpec
    reports: Mapping[str, EngineReport]
    approved: frozenset[str] = frozenset()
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
        )

    def outdated(self, engine: str) -> bool:
        report = self.reports.get(engine)
        return report is not None and not self.blocked and report.spec != self.wanted(engine)

    def sound(self, engine: str, for_s: float = 0) -> bool:
        """It does its job: it serves, or it has kept up with the active for that long."""
        report = self.reports.get(engine)
        if report is None or report.phase != "Running" or not self.serving:
            return False
        return engine == self.record.active.engine or self.snapshot.in_sync_for(engine, for_s)


def next_step(rollout: Rollout) -> Step | None:
    """None means that the engines are as the spec wants them."""
    record = rollout.record
    if record.phase == "Switching" or record.handover:
        return Wait("Switching", f"switching over from {record.active.engine}", "underway status")
    if step := _drop_strays(rollout) or _create_missing(rollout):
        return step
    if record.permit:
        return _use_permit(rollout, record.permit)
    if rollout.blocked:
        return rollout.blocked
    return _set_durability(rollout) or _grow(rollout) or _ask_permit(rollout) or _await_all(rollout, 0)


def _drop_strays(rollout: Rollout) -> Step | None:
    record = rollout.record
    for engine, report in rollout.reports.items():
        if engine not in record.members:
            if report.phase != "Removing":
                return Send(DropEngine(engine, record.revision))
            return Wait("Removing", f"removing {engine}", f"kubectl describe engine {engine}", patience_s=180)
    return None


def _create_missing(rollout: Rollout) -> Step | None:
    record = rollout.record
    missing = [engine for engine in record.members if engine not in rollout.reports]
    if not missing or rollout.blocked:
        return None
    engine = record.active.engine if record.active.engine in missing else missing[0]
    holds_permit = record.permit is not None and record.permit.engine == engine
    if holds_permit or all(report.phase == "Running" for report in rollout.reports.values()):
        return Send(PutEngine(engine, record.revision, rollout.wanted(engine)))
    return None


def _set_durability(rollout: Rollout) -> Step | None:
    record, wanted = rollout.record, rollout.spec.durability
    # Strict waits for a partner, or it would stop the writes.
    if record.durability != wanted and (wanted == "available" or record.partner):
        return commit(record, "DurabilityChanged", f"durability is {wanted}", durability=wanted)
    return None


def _grow(rollout: Rollout) -> Step | None:
    """Before any update, since another engine can only make that safer."""
    record = rollout.record
    if len(record.members) >= rollout.spec.engines or not all(map(rollout.sound, record.members)):
        return None
    ordinals = (names.engine_name(rollout.snapshot.subdomain, ordinal) for ordinal in count(1))
    engine = next(name for name in ordinals if name not in record.members)
    return commit(record, "EngineAdded", f"adding {engine}", members=tuple(sorted((*record.members, engine))))


def _next_in_line(rollout: Rollout) -> list[str]:
    """Members by how little their loss costs: the broken, the spare, the partner, the active."""
    record = rollout.record
    holder = record.permit and record.permit.engine

    def cost(engine: str) -> tuple[bool, ...]:
        partner = record.partner is not None and record.partner.engine == engine
        return engine != holder, engine == record.active.engine, rollout.sound(engine), partner

    newest_first = sorted(record.members, reverse=True)
    return sorted(newest_first, key=cost)


def _surplus(rollout: Rollout) -> str | None:
    record = rollout.record
    # While nothing serves, a standby may hold the only good copy.
    if rollout.blocked or len(record.members) <= rollout.spec.engines or not rollout.serving:
        return None
    return next(engine for engine in _next_in_line(rollout) if engine != record.active.engine)


def _why_disrupt(rollout: Rollout, engine: str) -> str | None:
    if engine == _surplus(rollout):
        return "is to be removed"
    if (report := rollout.reports.get(engine)) and report.deleting and not rollout.blocked:
        return "was deleted, and is to be made anew"
    return "is to be updated" if rollout.outdated(engine) else None


def _ask_permit(rollout: Rollout) -> Step | None:
    record = rollout.record
    line = filter(None, [_surplus(rollout), *_next_in_line(rollout)])
    engine = next((engine for engine in line if _why_disrupt(rollout, engine)), None)
    if engine is None:
        return None
    # A silence says nothing, so it is no reason to treat an engine as broken.
    if unknown := next((name for name in rollout.reports if name not in rollout.snapshot.engines), None):
        return _await(rollout, unknown)
    counted = record.partner is not None and record.partner.engine == engine
    if (rollout.sound(engine) or (counted and rollout.serving)) and (
        wait := _await_all(rollout, SETTLE_S, but=engine)
    ):
        return wait
    permit = Permit(engine=engine, stage="Requested")
    return commit(record, "PermitRequested", f"{engine} {_why_disrupt(rollout, engine)}", permit=permit)


def _use_permit(rollout: Rollout, permit: Permit) -> Step:
    record, engine = rollout.record, permit.engine
    why = _why_disrupt(rollout, engine)
    give_back = commit(record, "PermitReturned", f"{engine} is done", permit=None)
    if permit.stage == "Granted":
        return _disrupt(rollout, permit)
    if permit.stage == "Rejoining":
        if why:
            return commit(
                record, "PermitRequested", f"{engine} {why}", permit=replace(permit, stage="Requested")
            )
        # Without an active it cannot rejoin, and the active may need the permit for its own cure.
        cure_due = (
            not rollout.serving and engine != record.active.engine and rollout.outdated(record.active.engine)
        )
        return give_back if cure_due or rollout.sound(engine, SETTLE_S) else _await(rollout, engine)
    # Standbys come first, also after a failover or a second change of the spec.
    overtaken = engine == record.active.engine and any(
        _why_disrupt(rollout, member) for member in record.members if member != engine
    )
    if not why or overtaken:
        return give_back
    return Wait("AwaitingPermit", f"{engine} {why} once its duties have moved", "underway status")


def _disrupt(rollout: Rollout, permit: Permit) -> Step:
    record, engine = rollout.record, permit.engine
    report = rollout.reports.get(engine)
    counted = [process.engine for process in (record.partner, record.candidate) if process]
    if engine == _surplus(rollout) and engine not in counted:
        members = tuple(member for member in record.members if member != engine)
        return commit(record, "EngineRemoved", f"removing {engine}", members=members, permit=None)
    if report and report.deleting and report.phase != "Removing" and not rollout.blocked:
        return Send(DropEngine(engine, record.revision))
    if report and not report.deleting and rollout.outdated(engine):
        return Send(PutEngine(engine, record.revision, rollout.wanted(engine)))
    if report is None or report.phase != "Running":
        return rollout.blocked or _await(rollout, engine)
    return commit(record, "Rejoining", f"{engine} runs again", permit=replace(permit, stage="Rejoining"))


def _await_all(rollout: Rollout, for_s: float, but: str | None = None) -> Wait | None:
    record = rollout.record
    for engine in sorted(record.members, key=lambda engine: engine != record.active.engine):
        if engine != but and not rollout.sound(engine, for_s):
            return _await(rollout, engine)
    if len(record.members) > 1 and (record.phase != "Serving" or record.partner is None):
        return Wait("Pairing", f"{record.active.engine} is gaining its partner", "underway status")
    return None


def _await(rollout: Rollout, engine: str) -> Wait:
    """Why the engine is not sound."""
    snapshot, report = rollout.snapshot, rollout.reports.get(engine)
    describe = f"kubectl describe engine {engine}"
    if report is None or report.phase != "Running":
        detail = (report.detail or report.phase) if report else "not created yet"
        return Wait("EngineStarting", f"{engine}: {detail}", describe, patience_s=300)
    sight, state = snapshot.engines.get(engine), snapshot.usable(engine)
    if sight and sight.full_copies >= SYNC_LOOP_COPIES:
        message = f"{engine} keeps starting its full copy again; the replication buffer may be too small"
        return Wait("SyncLoop", message, engine_logs(rollout.record.active.engine), patience_s=0)
    if state is None:
        patience_s = 600 if sight and sight.state else 60
        return Wait("EngineDown", f"{engine}: {snapshot.why_down(engine)}", engine_logs(engine), patience_s)
    if not rollout.serving:
        return Wait("NotServing", f"{rollout.record.active.engine} is not open yet", "underway status")
    if snapshot.foreign(state):
        message = f"{engine} holds another data set, which Underway does not overwrite"
        return Wait("ForeignData", message, f"kubectl delete pvc/{engine} pod/{engine}-0", patience_s=0)
    return Wait("CatchingUp", f"{engine} is catching up", engine_logs(engine), patience_s=600)

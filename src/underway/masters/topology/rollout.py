"""This module makes the subdomain-operator's decisions.

Engines are changed one at a time, standby first, and each is finished before the next. The operator only asks
for the permit. The failover controller makes the engine dispensable, by a switchover if need be.
"""

import dataclasses

from msgspec.structs import replace

from underway.api import Permit, Wait
from underway.availability import SETTLE_S, Commit, Send, Step, commit
from underway.clusters.link.messages import DropEngine, PutEngine, SetLayout
from underway.masters.topology.drains import make_way, set_budgets, withdraw_offer
from underway.masters.topology.formats import (
    door_before_successor,
    door_before_update,
    note_format,
    one_way_door,
    refusal,
)
from underway.masters.topology.obstacles import await_relief, move_off_bad_volume
from underway.masters.topology.placing import (
    give_up_launch,
    launch,
    next_to_move_out,
    no_place,
    note_landing,
    park,
    set_constraints,
    write_off,
)
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spare_steps import await_spare, before_stopping, hand_over, tend_spare
from underway.masters.topology.spares import retiring
from underway.masters.topology.steering import await_approval, await_cure, await_resumption
from underway.masters.topology.teardown import remove_engine
from underway.masters.topology.waits import await_all, await_engine

CURE_AFTER_S = 10.0
"""An active must be down for this long before a new spec is tried on it out of turn."""
YIELD_AFTER_S = 30.0
"""An engine that is down for this long returns the permit. No sound one is stopped while it is down."""

_TO_BE_UPDATED = "is to be updated"


def next_step(rollout: Rollout) -> Step | None:
    """Return the next step, or None if the engines are as the spec wants them."""
    record = rollout.record
    if record.phase == "Switching" or record.handover:
        return Wait("Switching", f"switching over from {record.active.engine}", "underway status")
    refused, paused, uncured = refusal(rollout), await_resumption(rollout), await_cure(rollout)
    # With no engine at all there are no settings to keep, and a pause must not prolong the outage.
    if refused or (rollout.paused and rollout.reports) or _restarts_before_door(rollout):
        rollout = dataclasses.replace(rollout, held=True)
    if (
        step := park(rollout)
        or note_format(rollout)
        or note_landing(rollout)
        or write_off(rollout)
        or tend_spare(rollout)
        or give_up_launch(rollout)
        or set_budgets(rollout)
        or _set_layouts(rollout)
        or set_constraints(rollout)
        or _drop_strays(rollout)
        or _create_missing(rollout)
        or (None if record.home_of(record.active.engine) else launch(rollout) or no_place(rollout))
    ):
        return step
    if record.permit and record.permit.stage != "Offered":
        return _use_permit(rollout, record.permit)
    work = (
        _catch_ending(rollout)
        or move_off_bad_volume(rollout)
        or rollout.blocked
        or _set_durability(rollout)
        or launch(rollout)
        or _await_advice(rollout)
        or _ask_permit(rollout)
        or _reload_next(rollout)
        or refused
    )
    if not isinstance(work, Commit):
        step = make_way(rollout) or work or uncured or await_relief(rollout) or await_all(rollout, 0)
        step = step or await_spare(rollout) or no_place(rollout)
        return step or _await_roles(rollout) or paused or door_before_successor(rollout)
    # An offer is withdrawn first, so that its budget is closed before another engine is touched.
    asked = work.record.permit
    if record.permit and (work.record.handover or (asked and asked.engine != record.permit.engine)):
        return withdraw_offer(record, record.permit)
    return work


def _restarts_before_door(rollout: Rollout) -> bool:
    """Return whether the active has the permit for another cause than an image that awaits approval.

    The active must not be given that image on the way.
    """
    return rollout.holder == rollout.record.active.engine and door_before_update(rollout) is not None


def can_queue(rollout: Rollout, step: Step | None) -> bool:
    """Return whether the step begins the update of a sound engine, and nothing else waits for that update."""
    if not isinstance(step, Commit):
        return False
    if step.reason == "PermitRequested" and step.record.permit:
        engines = [step.record.permit.engine]
    elif step.reason == "SpareWanted" and not rollout.release:
        engines = rollout.pair
    else:
        return False
    # A sub-domain whose permit is out already is in the middle of other work.
    if rollout.record.permit or any(report.cordoned or report.marked for report in rollout.reports.values()):
        return False
    sound = (each for each in engines if rollout.sound(each) and not _ending(rollout, each))
    return any(_why_disrupt(rollout, each) == _TO_BE_UPDATED for each in sound)


def _ending(rollout: Rollout, engine: str) -> bool:
    """Return whether someone else is ending the engine's pod, with time left to move its duties."""
    report = rollout.reports.get(engine)
    return report is not None and report.ending and rollout.snapshot.usable(engine) is not None


def _catch_ending(rollout: Rollout) -> Commit | None:
    record = rollout.record
    for engine in rollout.snapshot.active_first:
        if _ending(rollout, engine):
            permit = Permit(engine=engine, stage="Requested", in_place=_stays_active(rollout, engine))
            return commit(record, "PermitRequested", f"{engine}'s pod is ending", permit=permit)
    return None


def _stays_active(rollout: Rollout, engine: str) -> bool:
    """Return whether the active keeps its role while its pod is replaced.

    Clients wait for the next pod rather than have an upgrade made final, unless that pod may never come.
    """
    report = rollout.reports.get(engine)
    if report is None or report.cordoned or report.marked or report.displaced:
        return False
    return engine == rollout.record.active.engine and door_before_successor(rollout) is not None


def _set_layouts(rollout: Rollout) -> Send | None:
    for engine, report in rollout.reports.items():
        if report.layout != rollout.spec.layout and not (
            rollout.silent(engine) or rollout.fate(engine) == "terminating"
        ):
            return Send(SetLayout(engine, rollout.record.revision, rollout.spec.layout))
    return None


def _await_roles(rollout: Rollout) -> Wait | None:
    for role in (role for report in rollout.reports.values() for role in report.absent_roles):
        return Wait(
            "RoleStarting", f"{role} is not running", f"kubectl describe deployment {role}", patience_s=120
        )
    return None


def _drop_strays(rollout: Rollout) -> Step | None:
    spare = rollout.record.spare and rollout.record.spare.engine
    for engine in rollout.reports:
        if engine not in (*rollout.record.members, spare) and not rollout.silent(engine):
            return remove_engine(rollout, engine)
    return None


def _create_missing(rollout: Rollout) -> Step | None:
    record = rollout.record
    missing = [
        engine for engine in record.members if engine not in rollout.reports and not rollout.silent(engine)
    ]
    engine = record.active.engine if record.active.engine in missing else next(iter(missing), None)
    if engine is None or not rollout.can_make(engine):
        return None
    holds_permit = record.permit is not None and record.permit.engine == engine
    spare = record.spare and record.spare.engine
    if holds_permit or all(report.runs for name, report in rollout.reports.items() if name != spare):
        return Send(PutEngine(engine, record.revision, rollout.wanted(engine), rollout.spec.layout))
    return None


def _set_durability(rollout: Rollout) -> Step | None:
    record, wanted = rollout.record, rollout.spec.without_a_standby
    # Strict durability waits for a partner, or it would stop the writes.
    if record.durability != wanted and (wanted == "available" or record.partner):
        return commit(record, "DurabilityChanged", f"durability is {wanted}", durability=wanted)
    return None


def _await_advice(rollout: Rollout) -> Wait | None:
    """Wait for the launch queue's advice, which comes within seconds.

    An engine for which there is no place holds up nothing else.
    """
    if len(rollout.staying) > rollout.size and rollout.advice.surplus is None:
        return Wait(
            "Placing", "choosing the engine whose removal keeps the others best spread", "underway queue"
        )
    return None if rollout.advice.refusal else no_place(rollout)


def _reload_next(rollout: Rollout) -> Send | Wait | None:
    """Roll out settings that need no restart. They need no permit, but go to the standbys first."""
    record = rollout.record
    line = sorted(record.members, key=lambda engine: engine == record.active.engine)
    if (engine := next(filter(rollout.reloadable, line), None)) is None:
        return None
    # A volume may have to grow before any engine can start.
    only_storage = rollout.reports[engine].spec.same_program(rollout.wanted(engine))
    for other in () if only_storage else line:
        report = rollout.reports.get(other)
        # That engine may yet refuse the settings, and the others are then spared.
        starting = report and report.phase in ("Pending", "WaitingForPods", "Starting")
        if report and starting and report.spec == rollout.wanted(other):
            return await_engine(rollout, other)
    return Send(PutEngine(engine, record.revision, rollout.wanted(engine)))


def _next_in_line(rollout: Rollout) -> list[str]:
    """Order the members by what their loss costs: the broken, other standbys, the partner, the active."""
    record = rollout.record

    def cost(engine: str) -> tuple[bool, ...]:
        active = engine == record.active.engine
        return engine != rollout.holder, active, rollout.sound(engine), record.is_partner(engine)

    newest_first = sorted(record.members, reverse=True)
    return sorted(newest_first, key=cost)


def _surplus(rollout: Rollout) -> str | None:
    record = rollout.record
    # While nothing serves, a standby may hold the only good copy.
    if rollout.blocked or not rollout.serving:
        return None
    # A spare goes before any other engine does. One on which nothing counts needs no permit for that.
    if record.spare_member:
        return retiring(rollout) if record.spare_member in record.counted else None
    if len(rollout.staying) < len(record.members):
        return next_to_move_out(rollout)
    if len(record.members) <= rollout.spec.engines:
        return None
    ranks = {engine: rank for rank, engines in enumerate(rollout.advice.surplus or ()) for engine in engines}
    standbys = (engine for engine in _next_in_line(rollout) if engine != record.active.engine)
    return min(standbys, key=lambda each: (each != rollout.holder, rollout.sound(each), ranks.get(each, 0)))


def _why_disrupt(rollout: Rollout, engine: str) -> str | None:
    if engine == _surplus(rollout):
        return "is to be removed"
    if (report := rollout.reports.get(engine)) and report.deleting and rollout.can_make(engine):
        return "was deleted, and is to be recreated"
    if report and report.marked:
        return "is on a node that is to be upgraded"
    if not rollout.outdated(engine):
        return "is to stop" if _ending(rollout, engine) else None
    order = rollout.wanted(engine).order
    return f"is to be recovered: {order.why}" if order and order in rollout.orders else _TO_BE_UPDATED


def _ask_permit(rollout: Rollout) -> Step | None:
    record = rollout.record
    line = filter(None, [_surplus(rollout), *sorted(_next_in_line(rollout), key=rollout.silent)])
    engine = next((engine for engine in line if _why_disrupt(rollout, engine)), None)
    if engine is None or (why := _why_disrupt(rollout, engine)) is None:
        return None
    # A missing report says nothing, so it is no reason to treat an engine as broken.
    unknown = next((name for name in record.members if _unheard(rollout, name)), None)
    if unknown and not _failed(rollout, engine):
        return await_engine(rollout, unknown)
    if wait := _too_early(rollout, engine) or _await_approval_of_cure(rollout, engine):
        return wait
    if step := before_stopping(rollout, engine, why) or (rollout.serves(engine) and hand_over(rollout)):
        return step
    permit = Permit(engine=engine, stage="Requested")
    return commit(record, "PermitRequested", f"{engine} {why}", permit=permit)


def _failed(rollout: Rollout, engine: str) -> bool:
    return rollout.snapshot.down_for(engine, 0) and rollout.wanted(engine).order in rollout.orders


def _unheard(rollout: Rollout, engine: str) -> bool:
    return (engine in rollout.reports or rollout.silent(engine)) and engine not in rollout.snapshot.engines


def _too_early(rollout: Rollout, engine: str) -> Wait | None:
    record, snapshot = rollout.record, rollout.snapshot
    # An active that dies at each full copy lets no standby catch up, so that cannot be waited for.
    dying = engine == record.active.engine and engine in snapshot.engines and snapshot.engines[engine].exits
    if rollout.sound(engine) or rollout.serves(engine):
        if not dying or record.partner:
            return await_all(rollout, SETTLE_S, but=engine) or _await_person(rollout, engine)
        if wait := _await_person(rollout, engine):
            return wait
    # The other standbys may be waiting for this very recovery, since they copy from the partner.
    if rollout.wanted(engine).order in rollout.orders:
        return None
    if engine != record.active.engine:
        # Stopping the partner's relief would cost the active both of them.
        counts = record.partner and engine in record.counted and rollout.serving
        return await_all(rollout, SETTLE_S, but=engine) if counts else None
    if record.stamped_epoch == 0:
        return None
    # The active gets a spec out of turn only if it is down for good, and no standby has failed on that spec.
    standbys = (each for each in rollout.reports if each != engine and not rollout.outdated(each))
    if failed := next((each for each in standbys if not snapshot.usable(each)), None):
        return await_engine(rollout, failed)
    gone = snapshot.down_for(engine, CURE_AFTER_S) and snapshot.engines[engine].state is None
    if dying and not gone:
        return one_way_door(rollout)
    return None if gone else await_engine(rollout, engine)


def _await_approval_of_cure(rollout: Rollout, engine: str) -> Wait | None:
    """Wait for approval before a down active gets the spec out of turn.

    That can be as final as a switchover.
    """
    only_an_update = _why_disrupt(rollout, engine) == _TO_BE_UPDATED
    return door_before_update(rollout) if only_an_update and engine == rollout.record.active.engine else None


def _await_person(rollout: Rollout, engine: str) -> Wait | None:
    if engine != rollout.record.active.engine:
        return None
    is_spare = engine == rollout.record.spare_member
    only_an_update = _why_disrupt(rollout, engine) == _TO_BE_UPDATED or (
        engine == _surplus(rollout)
        and (engine == rollout.replaced or (is_spare and rollout.outdated(engine)))
    )
    return one_way_door(rollout) or (await_approval(rollout) if only_an_update else None)


def _use_permit(rollout: Rollout, permit: Permit) -> Step:
    record, engine = rollout.record, permit.engine
    why = _why_disrupt(rollout, engine)
    give_back = commit(record, "PermitReturned", f"{engine} no longer needs the permit", permit=None)
    if not why and rollout.snapshot.down_for(engine, YIELD_AFTER_S):
        return give_back
    if rollout.silent(engine) and any(order.engine != engine for order in rollout.orders):
        return give_back
    if permit.stage == "Granted":
        return _disrupt(rollout, permit)
    if permit.stage == "Rejoining":
        if why:
            again = Permit(engine=engine, stage="Requested", in_place=_stays_active(rollout, engine))
            return commit(record, "PermitRequested", f"{engine} {why}", permit=again)
        # Without an active the engine cannot rejoin, and the active may need the permit for its own cure.
        cure_due = (
            not rollout.serving and engine != record.active.engine and rollout.outdated(record.active.engine)
        )
        # A spare's own limits apply only once it has no permit, and planned work waits for it all the same.
        spare = engine == record.spare_member and engine not in record.counted
        done = cure_due or spare or rollout.held_back(engine) or rollout.sound(engine, SETTLE_S)
        return give_back if done else await_engine(rollout, engine)
    # Standbys come first, also after a failover or a second change of the spec.
    overtaken = engine == record.active.engine and any(
        _why_disrupt(rollout, member) for member in record.members if member != engine
    )
    if not why or (overtaken and not _ending(rollout, engine) and engine != _surplus(rollout)):
        return give_back
    return Wait(
        "AwaitingPermit", f"{engine} {why} once no client or standby depends on it", "underway status"
    )


def _disrupt(rollout: Rollout, permit: Permit) -> Step:
    record, engine = rollout.record, permit.engine
    report = rollout.reports.get(engine)
    if engine == _surplus(rollout) and engine not in record.counted:
        members = tuple(member for member in record.members if member != engine)
        return commit(record, "EngineRemoved", f"removing {engine}", members=members, permit=None)
    if report and report.deleting and report.phase != "Removing" and rollout.can_make(engine):
        return Send(DropEngine(engine, record.revision))
    if report and not report.deleting and rollout.outdated(engine):
        return Send(PutEngine(engine, record.revision, rollout.wanted(engine)))
    if report and report.marked:
        return Wait(
            "NodeUpgrade", f"the node of {engine} is being upgraded", "underway status", patience_s=3600
        )
    # The engine's companions may not become ready while it is kept closed.
    if report is None or not report.runs:
        return rollout.blocked or await_engine(rollout, engine)
    return commit(record, "Rejoining", f"{engine} runs again", permit=replace(permit, stage="Rejoining"))

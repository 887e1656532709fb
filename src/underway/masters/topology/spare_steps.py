"""This module takes a spare through its life: wanted, launched, seeded, and removed with its volume."""

from msgspec.structs import replace

from underway.api import Record, Spare, Wait
from underway.availability import RETRY_AFTER_S, SETTLE_S, Commit, Send, commit
from underway.clusters.link.messages import DropEngine
from underway.masters.topology.drains import CORDONS_S
from underway.masters.topology.placing import LANDING_S, in_flight
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spare_faults import fails_on_new_settings, why_failed
from underway.masters.topology.spares import (
    await_place,
    await_removal,
    cordoned_standby,
    drain_limit_s,
    excuse,
    has_two_copies,
    is_awaited,
    is_dismissed,
    is_to_launch,
    pair_is_in_sync,
    size_of_copy,
    without_a_spare,
    work_left,
)


def tend_spare(rollout: Rollout) -> Commit | Send | None:
    """Return the spare's next step. None of these waits, so a spare holds up only the work that needs it."""
    spare = rollout.record.spare
    if spare is None:
        return _want_ahead(rollout)
    if spare.engine is None:
        return _forget(rollout, spare) or _launch(rollout) or _excuse(rollout, spare)
    if spare.engine not in rollout.record.members:
        return _erase(rollout, spare, spare.engine) or _excuse(rollout, spare)
    return (
        _keep(rollout, spare.engine)
        or _remove(rollout, spare, spare.engine)
        or _give_up(rollout, spare, spare.engine)
        or _note_seeded(rollout, spare, spare.engine)
        or _excuse(rollout, spare)
    )


def before_stopping(rollout: Rollout, engine: str, why: str) -> Commit | Wait | None:
    """Return what must come before planned work may stop the engine.

    A repair waits for no spare, which would copy from the very standby that is to be reseeded.
    """
    order = rollout.wanted(engine).order
    repair = order and order in rollout.orders and (order.action == "Reseed" or not rollout.sound(engine))
    if repair or engine not in rollout.pair or not is_awaited(rollout):
        return None
    if (spare := rollout.record.spare) is None:
        return _want(rollout.record, f"{engine} {why}")
    # A Release that has gone on without one gives its node only minutes to be vacated.
    return None if spare.excuse and rollout.reports[engine].marked else await_place(rollout)


def hand_over(rollout: Rollout) -> Commit | Wait | None:
    """Move the active to the pair's standby before it asks for the permit, if there is a spare.

    The permit would move it to the partner, which may be the spare. It would also leave no time for the third
    engine to follow the new active.
    """
    record, heir = rollout.record, rollout.heir
    if not (record.spare_member and record.partner and heir and rollout.sound(heir)):
        return None
    if record.aborted and rollout.snapshot.phase_s < RETRY_AFTER_S:
        return Wait("SwitchoverAborted", f"{record.aborted}; it will be tried again", "underway status")
    cause = f"{record.active.engine} is about to stop"
    return commit(record, "SwitchoverRequested", cause, handover=heir, cause=cause)


def await_spare(rollout: Rollout) -> Wait | None:
    """Return the wait for a spare that is yet to come or to go."""
    spare = rollout.record.spare
    if spare is None:
        return None
    if spare.engine is None:
        return await_place(rollout) if not spare.excuse and is_to_launch(rollout) else None
    going = is_dismissed(rollout) or not rollout.record.spare_member
    return await_removal(spare.engine) if going and not rollout.silent(spare.engine) else None


def _want(record: Record, why: str) -> Commit:
    return commit(record, "SpareWanted", f"a spare is wanted, since {why}", spare=Spare())


def _want_ahead(rollout: Rollout) -> Commit | None:
    """Want a spare for a Release or a drain, neither of which asks for the permit beforehand."""
    engine = cordoned_standby(rollout)
    if not (rollout.release or engine) or rollout.holder or not has_two_copies(rollout):
        return None
    if engine is None:
        return _want(rollout.record, f"the release {rollout.release} will stop its engines")
    # Nodes are often cordoned in a row, and the spare should not be put on the next one.
    if rollout.cordons_s < min(CORDONS_S, drain_limit_s(rollout, engine)):
        return None
    return _want(rollout.record, f"{engine}'s node {rollout.reports[engine].node} is cordoned")


def _forget(rollout: Rollout, spare: Spare) -> Commit | None:
    record = rollout.record
    if not work_left(rollout) and (pair_is_in_sync(rollout) or not rollout.spec.takes_spare):
        return commit(record, "SpareUnwanted", "no planned work is left that needs a spare", spare=None)
    if spare.failed_in not in (None, rollout.generation):
        return _want(record, "the values have changed after the last one failed")
    return None


def _launch(rollout: Rollout) -> Commit | None:
    record, home = rollout.record, rollout.advice.home
    if home is None or home.engine not in rollout.free_names or not is_to_launch(rollout):
        return None
    return commit(
        record,
        "SpareAdded",
        f"adding {home.engine} in {home.cluster} as a spare, with {size_of_copy(rollout)} to copy",
        members=tuple(sorted({*record.members, home.engine})),
        homes=record.homes_with(home.engine, home),
        spare=Spare(engine=home.engine),
    )


def _excuse(rollout: Rollout, spare: Spare) -> Commit | None:
    """Say that the work goes on without a spare, before it does."""
    if spare.excuse or not (has_two_copies(rollout) and work_left(rollout) and (why := excuse(rollout))):
        return None
    return _go_without(rollout, replace(spare, excuse=why))


def _go_without(rollout: Rollout, spare: Spare) -> Commit:
    return commit(
        rollout.record, "NoSpare", without_a_spare(rollout, spare.excuse), alarming=True, spare=spare
    )


def _give_up(rollout: Rollout, spare: Spare, engine: str) -> Commit | None:
    if spare.failed_in is not None or engine in (rollout.record.active.engine, rollout.holder):
        return None
    flying = in_flight(rollout)
    unplaced = flying is not None and flying.engine == engine and rollout.in_flight_s >= LANDING_S
    unplaced = unplaced and not fails_on_new_settings(rollout, engine)
    why = f"it got no node within {LANDING_S:g} s" if unplaced else why_failed(rollout, engine)
    if why is None:
        return None
    return _go_without(
        rollout, replace(spare, excuse=f"{engine} was given up: {why}", failed_in=rollout.generation)
    )


def _note_seeded(rollout: Rollout, spare: Spare, engine: str) -> Commit | None:
    if (spare.seeded and not spare.excuse) or not rollout.sound(engine, SETTLE_S) or excuse(rollout):
        return None
    seeded = replace(spare, seeded=True, excuse="")
    return commit(rollout.record, "SpareSeeded", f"the spare {engine} is in sync", spare=seeded)


def _keep(rollout: Rollout, engine: str) -> Commit | None:
    """Make the spare an ordinary engine, if the sub-domain is no longer just a pair.

    It then stays, or is removed as any other would be, and keeps its volume.
    """
    record, wanted = rollout.record, rollout.spec.engines
    intact = len(rollout.pair) == 2 and len(rollout.staying) == len(record.members)
    # With one engine to be left, a broken standby is not waited for.
    broken = wanted == 1 and any(rollout.snapshot.down_for(each, 0) for each in rollout.pair)
    if intact and wanted <= 2 and not broken:
        return None
    return commit(
        record, "SpareKept", f"{engine} is no longer a spare, but an engine like the others", spare=None
    )


def _remove(rollout: Rollout, spare: Spare, engine: str) -> Commit | None:
    record = rollout.record
    if engine in record.counted or not is_dismissed(rollout) or not pair_is_in_sync(rollout):
        return None
    # A spare that was the active may have writes that the failover left behind.
    report = rollout.reports.get(engine)
    keeps_volume = spare.keeps_volume or engine in record.deposed or bool(report and report.set_aside)
    return commit(
        record,
        "SpareRemoved",
        f"removing the spare {engine}" + "; its volume stays, with data that only it may have" * keeps_volume,
        members=tuple(rollout.pair),
        spare=replace(spare, keeps_volume=keeps_volume),
        permit=None if record.permit and record.permit.engine == engine else record.permit,
    )


def _erase(rollout: Rollout, spare: Spare, engine: str) -> Commit | Send | None:
    record, report = rollout.record, rollout.reports.get(engine)
    if rollout.silent(engine):
        return None
    if report is None:
        rest = Spare(excuse=spare.excuse, failed_in=spare.failed_in) if work_left(rollout) else None
        return commit(record, "SpareGone", f"the spare {engine} has gone", spare=rest)
    # This leader may be a later one, and the spare's copy may have become the best in the meantime.
    if report.phase == "Removing" or not pair_is_in_sync(rollout):
        return None
    return Send(DropEngine(engine, record.revision, with_volume=not (spare.keeps_volume or report.set_aside)))

"""This module says when a pair needs a spare, and when planned work may go on without one.

A spare is a third engine that is there only for as long as planned work stops the pair's own. To the
protocol it is a standby like any other, and so it relieves the partner before that stops.
"""

import dataclasses

from underway.api import Finding, Wait
from underway.availability import SETTLE_S
from underway.core import in_bytes
from underway.masters.topology.situation import Rollout

LAGGING_S = 30.0
"""A partner that has been behind for this long has failed, and gets no spare before it is stopped."""
DRAIN_S = 600.0
"""A drain waits this long for the copy. The clouds' node upgrades give up after 15 minutes or more."""
GOING_S = 60.0
"""Work waits this long for an earlier spare to go."""


def has_two_copies(rollout: Rollout) -> bool:
    """Return whether this is a pair that takes a spare, and has a second copy to lose."""
    record, pair = rollout.record, rollout.pair
    if not (rollout.spec.takes_spare and record.partner and rollout.serving):
        return False
    if len(pair) != 2:
        return False
    standbys = [each for each in pair if not rollout.serves(each)]
    runs = all(
        rollout.snapshot.usable(each) and rollout.reports[each].phase == "Running" for each in standbys
    )
    return runs and (all(map(rollout.sound, standbys)) or rollout.lagging_s < LAGGING_S)


def work_left(rollout: Rollout) -> bool:
    """Return whether planned work is yet to stop an engine of the pair. A pause ends no work."""
    if not rollout.spec.takes_spare:
        return False
    if rollout.release or rollout.blocked or rollout.holder in rollout.pair:
        return True
    free = dataclasses.replace(rollout, paused=False, held=False) if rollout.paused else rollout
    return any(
        each.cordoned or each.marked or each.ending or each.deleting or free.outdated(name)
        for name, each in rollout.reports.items()
        if name in rollout.pair
    )


def cordoned_standby(rollout: Rollout) -> str | None:
    """Return the pair's standby if a drain is to evict it. An active is moved away first."""
    for engine in rollout.pair:
        report = rollout.reports.get(engine)
        if report and report.cordoned and not report.marked and engine != rollout.record.active.engine:
            return engine
    return None


def is_awaited(rollout: Rollout) -> bool:
    """Return whether planned work must not stop an engine of the pair yet, for want of a spare."""
    spare = rollout.record.spare
    ready = spare is not None and spare.seeded and rollout.record.spare_member is not None
    return not ready and has_two_copies(rollout) and not excuse(rollout)


def excuse(rollout: Rollout) -> str | None:
    """Return why planned work goes on without a spare, or None if it does not."""
    if (spare := rollout.record.spare) is None:
        return None
    if why := _ruled_out(rollout):
        return why
    if spare.engine is None:
        return rollout.advice.refusal or None
    lingers = rollout.silent(spare.engine) or rollout.spare_idle_s >= GOING_S
    return (
        f"the last one, {spare.engine}, has not gone yet"
        if lingers and not rollout.record.spare_member
        else None
    )


def _ruled_out(rollout: Rollout) -> str | None:
    record, engine = rollout.record, rollout.record.spare_member
    if record.spare and record.spare.failed_in is not None:
        return record.spare.excuse
    if record.partner and _is_out_of_reach(rollout, record.partner.engine):
        return f"it could not copy from {record.partner.engine}, whose data format is later than the active's"
    if engine is None and (going := set(record.members) - set(rollout.staying)):
        return f"{min(going)} is to be replaced, and its replacement comes first"
    if engine is None and rollout.blocked:
        return rollout.blocked.message
    return None if engine and rollout.sound(engine) else _drain_cannot_wait(rollout)


def _is_out_of_reach(rollout: Rollout, partner: str) -> bool:
    """Return whether the partner has been upgraded to a format that the spare would not read."""
    theirs, image, engine = rollout.format_of(partner), rollout.spec.image, rollout.record.spare_member
    if not rollout.cannot_read(rollout.record.data_format, theirs):
        return False
    if engine == rollout.record.active.engine:
        return rollout.goes_back(partner)
    if engine:
        return rollout.goes_back(engine) or (rollout.held_back(engine) and not rollout.sound(engine))
    return rollout.needs_approval(image) or rollout.cannot_read(rollout.image_format(image), theirs)


def _drain_cannot_wait(rollout: Rollout) -> str | None:
    """Under strict durability a drain has no other way, and so waits."""
    engine = cordoned_standby(rollout)
    if engine is None or rollout.record.durability == "strict":
        return None
    limit_s, node = drain_limit_s(rollout, engine), rollout.reports[engine].node
    waited_s = rollout.cordons_s
    # A cordon may stay for days, so only a node's notice counts from its start.
    if rollout.reports[engine].notice_s is None:
        waited_s = min(waited_s, rollout.spare_behind_s)
    if waited_s < limit_s:
        return None
    return (
        f"the drain of {node} has waited {limit_s:g} s for the copy" if limit_s else f"{node} is about to go"
    )


def drain_limit_s(rollout: Rollout, engine: str) -> float:
    notice_s = rollout.reports[engine].notice_s
    return DRAIN_S if notice_s is None else notice_s


def is_to_launch(rollout: Rollout) -> bool:
    spare = rollout.record.spare
    if spare is None or spare.engine or rollout.holder:
        return False
    if spare.excuse and any(each.marked for each in rollout.reports.values()):
        return False
    return has_two_copies(rollout) and not _ruled_out(rollout)


def pair_is_in_sync(rollout: Rollout, for_s: float = 0) -> bool:
    """Return whether two engines other than the spare have all the data."""
    pair = rollout.pair
    return rollout.record.partner is not None and len(pair) > 1 and all(rollout.sound(e, for_s) for e in pair)


def is_dismissed(rollout: Rollout) -> bool:
    spare = rollout.record.spare
    return spare is not None and (spare.failed_in is not None or not work_left(rollout))


def retiring(rollout: Rollout) -> str | None:
    """Return the spare if it is to give up its duties, because the pair can do without it."""
    engine = rollout.record.spare_member
    if engine is None or not is_dismissed(rollout):
        return None
    if rollout.holder == engine:
        # Its relief is out of sync for a moment, while it turns to the active.
        return engine if all(map(rollout.snapshot.usable, rollout.pair)) else None
    return engine if pair_is_in_sync(rollout, SETTLE_S) else None


def await_place(rollout: Rollout) -> Wait:
    if (spare := rollout.record.spare) and spare.engine:
        return await_removal(spare.engine)
    return Wait("Placing", "finding a place for a spare", "underway queue")


def await_removal(engine: str) -> Wait:
    return Wait(
        "Removing", f"removing the spare {engine}", f"kubectl describe engine {engine}", patience_s=180
    )


def size_of_copy(rollout: Rollout) -> str:
    """Say how much a spare has to copy. The volume's size is the bound where the engine does not tell."""
    report = rollout.reports.get(rollout.record.active.engine)
    if report and report.data_size:
        return f"about {in_bytes(report.data_size)}"
    return f"at most {(report.spec if report else rollout.spec).storage.size}"


def without_a_spare(rollout: Rollout, why: str) -> str:
    record = rollout.record
    if record.durability == "strict":
        return (
            f"no spare can be had, so writes are refused while an engine restarts, and a drain waits: {why}"
        )
    return f"no spare can be had, so the active runs alone while its standby is stopped: {why}"


def spare_finding(rollout: Rollout) -> Finding:
    spare, engine = rollout.record.spare, rollout.record.spare_member
    if spare and spare.excuse:
        return Finding("Spare", False, "NoSpare", without_a_spare(rollout, spare.excuse))
    if not (spare and engine):
        return Finding("Spare", False, "None", "there is no spare")
    if not spare.seeded:
        return Finding("Spare", True, "Seeding", f"{engine} is being seeded as a spare")
    work = f"the release {rollout.release}" if rollout.release else "the planned work"
    return Finding("Spare", True, "Seeded", f"{engine} is a spare until {work} is done")

"""A switchover is the planned change of active.

This module prepares, holds clients, fences, and waits for the partner's position. `takeover` does the rest.
"""

from underway.api import Wait
from underway.availability.protocol.failover import fence_or_loss
from underway.availability.protocol.pools import pause_pools
from underway.availability.protocol.postures import converge, hold_for_fence, in_posture
from underway.availability.protocol.takeover import DEADLINE_S, take_over
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Send, Step, commit
from underway.clusters.link.messages import Admit, Await

WORD_S = 1.0
RETRY_AFTER_S = 15.0


def begin_switchover(snapshot: Snapshot, why: str) -> Commit | None:
    """Begin a switchover, or return None unless the partner is in sync."""
    record, partner = snapshot.record, snapshot.record.partner
    if record.phase != "Serving" or partner is None:
        return None
    if not (in_posture(snapshot, partner.engine) and snapshot.in_sync_for(partner.engine, 0)):
        return None
    message = f"switching from {record.active.engine} to {partner.engine}: {why}"
    begun = {"phase": "Switching", "switching_at": record.revision + 1, "aborted": None, "cause": why}
    return commit(record, "Switching", message, alarming=False, **begun)


def hand_over(snapshot: Snapshot) -> Commit | None:
    """Begin the switchover that was asked for, once pairing has made its target the partner."""
    record, target = snapshot.record, snapshot.record.handover
    if target is None or record.phase != "Serving":
        return None
    if record.partner and record.partner.engine != target and snapshot.in_sync_for(target, 0):
        return None
    step = begin_switchover(snapshot, record.cause) if record.is_partner(target) else None
    return step or _abort(snapshot, f"{target} is not in sync")


def switching(snapshot: Snapshot) -> Step:
    record, partner = snapshot.record, snapshot.record.partner
    assert partner is not None
    old, new = record.active.engine, partner.engine
    if step := take_over(snapshot):
        return step
    if not snapshot.running(record.active):
        return fence_or_loss(snapshot)
    # A new agent comes to its engines one by one.
    if new not in snapshot.engines and snapshot.engines[old].steady_s < WORD_S:
        return Wait("PartnerUnknown", f"waiting for a report on {new}", "underway status")
    if not snapshot.running(partner):
        # It may have been promoted, and would then need a full copy of an old active that opens again.
        if in_posture(snapshot, old) and not snapshot.restarted(partner) and snapshot.phase_s < DEADLINE_S:
            return Wait("PartnerUnknown", f"waiting for a report on {new}", "underway status")
        return _abort(snapshot, f"{new} was lost during the switchover")
    overdue = snapshot.phase_s >= DEADLINE_S
    for engine in (new, old):
        if snapshot.engines[engine].revision < record.revision:
            cause = snapshot.failure or f"{engine} did not answer"
            return _unprepared(snapshot, cause) if overdue else Send(Admit(engine, record.revision))
    if overdue and snapshot.failure and pause_pools(snapshot):
        return _unprepared(snapshot, snapshot.failure)
    if overdue:
        return _abort(snapshot, f"{new} did not reach {old}'s last position within {DEADLINE_S:g} s")
    if fenced := in_posture(snapshot, old):
        return hold_for_fence(snapshot) or Send(Await(new, fenced.position))
    step = pause_pools(snapshot) or hold_for_fence(snapshot) or converge(snapshot, [old])
    assert step is not None
    return step


def _unprepared(snapshot: Snapshot, cause: str) -> Commit:
    return _abort(
        snapshot, f"it could not be prepared within {DEADLINE_S:g} s, and no client was held: {cause}"
    )


def _abort(snapshot: Snapshot, why: str) -> Commit:
    record = snapshot.record
    message = f"the switchover was given up and {record.active.engine} stays active: {why}"
    return commit(
        record, "SwitchoverAborted", message, alarming=True, phase="Serving", handover=None, aborted=message
    )

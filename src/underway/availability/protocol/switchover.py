"""The planned change of active: prepare, hold, fence, wait for the position, record.

Promotion and release follow from the new record. The only calls of a Switching revision admit it,
hold clients and fence the active, and none of them can do harm if it arrives late.
"""

from underway.api import Move
from underway.availability.protocol.failover import fence_or_loss
from underway.availability.protocol.postures import converge, in_posture, route
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Send, Step, Wait, commit
from underway.link import Admit, Await

DEADLINE_S = 5.0
WORD_S = 1.0
RETRY_AFTER_S = 15.0


def begin_switchover(snapshot: Snapshot, why: str) -> Commit | None:
    """None unless the partner is in sync."""
    record, partner = snapshot.record, snapshot.record.partner
    if record.phase != "Serving" or partner is None:
        return None
    if not (in_posture(snapshot, partner.engine) and snapshot.in_sync_for(partner.engine, 0)):
        return None
    message = f"switching from {record.active.engine} to {partner.engine}: {why}"
    return commit(record, "Switching", message, phase="Switching", aborted=None, cause=why)


def hand_over(snapshot: Snapshot) -> Commit | None:
    """Begin the switchover that was asked for, once pairing has made its target the partner."""
    record, target = snapshot.record, snapshot.record.handover
    if target is None or record.phase != "Serving":
        return None
    if record.partner and record.partner.engine != target and snapshot.in_sync_for(target, 0):
        return None
    is_partner = record.partner is not None and record.partner.engine == target
    step = begin_switchover(snapshot, record.cause) if is_partner else None
    return step or _abort(snapshot, f"{target} is not in sync")


def switching(snapshot: Snapshot) -> Step:
    record, partner = snapshot.record, snapshot.record.partner
    assert partner is not None
    old, new = record.active.engine, partner.engine
    if not snapshot.running(record.active):
        return fence_or_loss(snapshot)
    # A new agent comes to its engines one by one.
    if new not in snapshot.engines and snapshot.engines[old].steady_s < WORD_S:
        return Wait("PartnerUnknown", f"waiting for word of {new}", "underway status")
    if not (standby := snapshot.running(partner)):
        return _abort(snapshot, f"{new} was lost on the way")
    fenced = in_posture(snapshot, old)
    prepared = snapshot.engines[new].revision == record.revision
    if fenced and prepared and standby.history == fenced.history and standby.position >= fenced.position:
        move = Move(
            epoch=record.epoch + 1,
            kind="Switchover",
            why=record.cause,
            old=old,
            new=new,
            old_position=fenced.position,
            new_position=standby.position,
            history=fenced.history,
            proof=f"{old} answered that it was fenced",
        )
        return commit(
            record,
            "Switched",
            f"{new} is active in epoch {record.epoch + 1}; {old} was fenced at position {fenced.position}",
            phase="Serving",
            epoch=record.epoch + 1,
            active=partner,
            partner=record.active,
            handover=None,
            move=move,
            switched_at=record.revision + 1,
        )
    if snapshot.phase_s >= DEADLINE_S:
        return _abort(snapshot, f"{new} did not reach {old}'s last position within {DEADLINE_S:g} s")
    for engine in (new, old):
        if snapshot.engines[engine].revision < record.revision:
            return Send(Admit(engine, record.revision))
    if fenced:
        return route(snapshot, None) or Send(Await(new, fenced.position))
    step = route(snapshot, None) or converge(snapshot, [old])
    assert step is not None
    return step


def _abort(snapshot: Snapshot, why: str) -> Commit:
    record = snapshot.record
    message = f"the switchover was given up and {record.active.engine} stays active: {why}"
    return commit(
        record, "SwitchoverAborted", message, alarming=True, phase="Serving", handover=None, aborted=message
    )

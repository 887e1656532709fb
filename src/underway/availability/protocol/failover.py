"""A failover is the unplanned change of active.

Its steps are to win the record, detach the partner, establish the fence, and promote.
"""

from underway.api import Move, Process, Wait
from underway.availability.protocol.postures import converge, in_posture, route
from underway.availability.protocol.sites import await_word_to_promote
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Step, commit, engine_busy, engine_logs
from underway.drivers import CLOSED

DETECT_S = 0.5
"""The active may go this long without answering. A probe that times out has waited longer already."""
UNHEARD_S = 2.0
"""If the active's cluster is silent, the partner must also go this long without hearing the active."""
FENCE_MARGIN_S = 0.25
TEARDOWN_S = 30.0


def fence_or_loss(snapshot: Snapshot) -> Commit | Wait:
    """Handle an active that is to be fenced, but is not seen running. Its fence may be a slow shutdown."""
    active = snapshot.record.active
    observation = snapshot.engines.get(active.engine)
    if observation and observation.state and not snapshot.restarted(active) and snapshot.phase_s < TEARDOWN_S:
        return Wait("Fencing", f"{active.engine} is storing its last writes", engine_logs(active.engine))
    return active_lost(snapshot)


def active_lost(snapshot: Snapshot) -> Commit | Wait:
    """Decide what to do when the process that is recorded as the active is not seen running."""
    record, partner = snapshot.record, snapshot.record.partner
    engine = record.active.engine
    ended = snapshot.ended(record.active)
    if ended:
        why = snapshot.how_ended(record.active)
    elif snapshot.busy(engine):
        return engine_busy(engine, snapshot.unresponsive_s)
    elif snapshot.down_for(engine, DETECT_S):
        why = f"{engine} is down ({snapshot.why_down(engine)})"
    elif partner and _cut_off(snapshot, partner):
        why = f"{record.cluster_of(engine)} is silent, and {partner.engine} no longer hears from {engine}"
    else:
        return Wait("ActiveUnknown", f"waiting for a report on {engine}", "underway status", patience_s=15)
    if partner and (snapshot.running(partner) or ended):
        aborted = why if record.handover else record.aborted
        return commit(
            record,
            "FailingOver",
            why,
            alarming=True,
            phase="FailingOver",
            handover=None,
            aborted=aborted,
            cause=why,
        )
    if ended or snapshot.stopping:
        return shut(snapshot, f"{why} with no partner to take over; its last writes may be lost")
    if record.phase == "Switching" or record.handover:
        phase = "Serving" if record.phase == "Switching" else record.phase
        return commit(
            record, "SwitchoverAborted", why, alarming=True, phase=phase, handover=None, aborted=why
        )
    return Wait("ActiveDown", f"{why}, and no partner can take over", engine_logs(engine), patience_s=0)


def _cut_off(snapshot: Snapshot, partner: Process) -> bool:
    """Tell whether the active's cluster is silent, and its successors no longer hear from it.

    A silent agent proves nothing. But without a follower the active takes no writes, alive or not.
    """
    record = snapshot.record
    if record.active.engine in snapshot.engines or not snapshot.apart(record.active.engine, partner.engine):
        return False
    for successor in filter(None, (partner, record.candidate)):
        # A fenced active has nothing to say, and may have writes that are still to be applied.
        if not (state := snapshot.running(successor)) or (
            state.linked and record.phase in ("Switching", "Stopping")
        ):
            return False
        if snapshot.engines[successor.engine].unheard_s < UNHEARD_S:
            return False
    return True


def shut(snapshot: Snapshot, why: str, alarming: bool = True) -> Commit:
    """Close every engine. An engine is opened again only after its data has been checked."""
    record = snapshot.record
    # After a failure, a standby that counted may have more than the active comes back with.
    ahead = [successor.engine for successor in record.promotable] if alarming else []
    return commit(
        record,
        "Stopped",
        why,
        alarming=alarming,
        phase="Stopped",
        partner=None,
        candidate=None,
        handover=None,
        deposed=(*record.deposed, *ahead),
        # A candidate of an active that is alone may still hold an old copy, whose progress means nothing.
        rivals=tuple(ahead) if record.partner else (),
        stored=snapshot.stored,
    )


def failing_over(snapshot: Snapshot) -> Step:
    record = snapshot.record
    old = record.active.engine
    promotable = record.promotable
    if snapshot.running(record.active):
        # The old active has everything, which no promotable standby is sure to.
        partner = None if record.candidate else record.partner
        return commit(
            record, "Reopening", f"{old} answers again", phase="Serving", partner=partner, candidate=None
        )
    if lost := next(
        (successor.engine for successor in promotable if _lost_its_copy(snapshot, successor)), None
    ):
        return shut(snapshot, f"{old} and {lost} have both failed; the last writes may be lost")
    if step := route(snapshot, None) or converge(snapshot, [successor.engine for successor in promotable]):
        return step
    if missing := next(
        (successor.engine for successor in promotable if not in_posture(snapshot, successor.engine)), None
    ):
        if snapshot.stopping and snapshot.phase_s >= TEARDOWN_S:
            return shut(snapshot, f"neither {old} nor {missing} answers")
        # A person can choose another engine only once the old active is seen closed at this revision.
        if step := converge(snapshot, record.members):
            return step
        message = f"{missing} has the last confirmed writes, but {snapshot.why_down(missing)}"
        return Wait("PartnerUnreachable", message, f"underway failover {snapshot.subdomain}", patience_s=10)
    if not (proof := proof_of_fence(snapshot)):
        return Wait(
            "Fencing",
            f"waiting for the fencing timeout, after which {old} cannot take writes",
            "underway status",
            patience_s=15,
        )
    if wait := await_word_to_promote(snapshot):
        return wait
    successor = max(promotable, key=lambda successor: snapshot.engines[successor.engine].mark)
    state = in_posture(snapshot, successor.engine)
    assert state is not None
    move = Move(
        epoch=record.epoch + 1,
        kind="Failover",
        why=record.cause,
        old=old,
        new=successor.engine,
        new_position=state.position,
        history=state.history,
        proof=proof,
    )
    message = f"{successor.engine} is active in epoch {record.epoch + 1}; {proof}"
    return commit(
        record,
        "FailedOver",
        message,
        alarming=True,
        phase="Serving",
        epoch=record.epoch + 1,
        active=successor,
        move=move,
        deposed=(*record.deposed, old),
        partner=None,
        candidate=None,
    )


def _lost_its_copy(snapshot: Snapshot, successor: Process) -> bool:
    state = snapshot.running(successor)
    return snapshot.ended(successor) or (state is not None and (state.blank or snapshot.foreign(state)))


def proof_of_fence(snapshot: Snapshot) -> str | None:
    """Return the proof that the old active is fenced, or None. Every successor must be detached by now.

    A deleted pod, a dead node or a refusal proves no fence.
    """
    active, promotable = snapshot.record.active, snapshot.record.promotable
    observation = snapshot.engines.get(active.engine)
    if (
        observation
        and observation.state
        and snapshot.restarted(active)
        and observation.state.posture == CLOSED
    ):
        return f"{active.engine} has restarted, and takes no writes"
    if snapshot.record.barrier == "sealed":
        return f"{active.engine} has no follower, and so no router acknowledges its writes"
    detached_s = min(snapshot.engines[successor.engine].steady_s for successor in promotable)
    if detached_s >= snapshot.self_fence_s + FENCE_MARGIN_S:
        return f"{active.engine} has had no follower for {detached_s:.1f} s, and so has fenced itself"
    return None

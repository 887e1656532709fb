"""This module handles what a person may ask of a sub-domain, and decides when to refuse."""

from underway.api import Move, Process
from underway.availability.protocol import (
    FENCE_MARGIN_S,
    await_word_to_promote,
    in_posture,
    leaving,
    machine_caveat,
    proof_of_fence,
)
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, commit
from underway.core import Refused, Unavailable


def ask_switchover(snapshot: Snapshot, target: str | None) -> Commit:
    record = snapshot.record
    if target is not None:
        snapshot.require_member(target)
    if target == record.active.engine:
        raise Refused(f"{target} is the active already")
    if len(record.members) == 1:
        raise Refused(f"{snapshot.subdomain} has one engine, so there is none to switch to")
    if record.permit and record.permit.stage != "Offered":
        raise Refused(f"planned work on {record.permit.engine} is under way; follow it with `underway wait`")
    if record.handover:
        raise Refused(f"a switchover to {record.handover} is under way")
    if not snapshot.running(record.active):
        engine = record.active.engine
        raise Unavailable(f"{engine} is not seen serving: {snapshot.why_down(engine)}")
    if record.phase != "Serving" or record.partner is None or snapshot.stopping:
        raise Refused(
            f"{snapshot.subdomain} has no partner to switch to at the moment; see `underway status`"
        )
    target = target or record.partner.engine
    if not snapshot.in_sync_for(target, 0):
        raise Refused(f"{target} is not in sync; see `underway status`")
    cause = f"a person asked for {target}"
    return commit(
        record, "SwitchoverRequested", cause, handover=target, aborted=None, cause=cause, permit=None
    )


def choose_active(
    snapshot: Snapshot, target: str | None, accept_loss: bool, site_down: bool = False
) -> Commit:
    """Open `target`, or else the standby with the latest data, where nothing can open by itself.

    With `site_down`, a person's word stands in for the proof that the old active takes no writes.
    """
    record = snapshot.record
    old = record.active.engine
    target = target or _latest_standby(snapshot)
    snapshot.require_member(target)
    if record.phase not in ("Stopped", "FailingOver") and snapshot.running(record.active):
        raise Refused(f"{old} is serving; `underway switchover` moves the active and loses nothing")
    if site_down and not snapshot.apart(old, target):
        raise Refused(f"{target} is in the same site as {old}; choose an engine in another")
    vouched = site_down and not snapshot.usable(old)
    promotable_run = all(map(snapshot.running, record.promotable))
    if vouched and record.partner and promotable_run and not await_word_to_promote(snapshot):
        raise Refused(f"{record.partner.engine} takes over by itself once it no longer hears from {old}")
    if not (proof := "a person said that the old site was down" if vouched else _why_fenced(snapshot)):
        raise Refused(
            f"{old} may still be taking writes, since Underway cannot confirm that it has stopped "
            f"({snapshot.why_down(old)}). Once its machine is known to be off, "
            f"`kubectl delete pod {old}-0 --force` keeps it stopped, and its volume stays. "
            "If its whole site is down, add --old-site-is-down"
        )
    if not (state := snapshot.usable(target) if vouched else in_posture(snapshot, target)):
        raise Refused(f"{target} cannot be promoted: {snapshot.why_down(target)}")
    if _may_have_taken_over(snapshot) and not vouched:
        raise Refused(
            "a switchover may have promoted the partner, which fences itself within seconds; try again"
        )
    if leaving(record) == target:
        raise Refused(f"{target} is being restarted, and perhaps reseeded; try again when it is back")
    if not (accept_loss or (vouched and state.stamp and not snapshot.foreign(state))):
        holdings = "; ".join(f"{member} {_holding(snapshot, member)}" for member in record.members)
        loss = f"What {target} lacks will be lost; add --accept-loss to go on"
        raise Refused(f"{holdings}{machine_caveat(snapshot)}. {loss}")
    stamps = [other.stamp for member in record.members if (other := snapshot.usable(member)) and other.stamp]
    identity = state.stamp.identity if state.stamp else record.identity
    epoch = 1 + max([record.epoch, *(stamp.epoch for stamp in stamps if stamp.identity == identity)])
    move = Move(
        epoch=epoch,
        kind="Choice",
        why="a person chose it, and accepted the loss",
        old=old,
        new=target,
        new_position=state.position,
        history=state.history,
        proof=proof,
    )
    return commit(
        record,
        "FailedOver",
        f"{target} is active in epoch {epoch}; a person chose it, and {move.proof}",
        move=move,
        deposed=tuple(member for member in record.members if member != target),
        diverged=tuple(each for each in (*record.diverged, *[old] * vouched) if each != target),
        handover=None,
        rivals=(),
        stored=0,
        alarming=True,
        phase="Serving",
        identity=identity,
        epoch=epoch,
        stamped_epoch=state.stamp.epoch if state.stamp else 0,
        active=Process(engine=target, incarnation=state.incarnation),
        partner=None,
        candidate=None,
    )


def _why_fenced(snapshot: Snapshot) -> str | None:
    record, old = snapshot.record, snapshot.record.active.engine
    if record.phase not in ("Stopped", "FailingOver"):
        return None
    if in_posture(snapshot, old):
        return f"{old} answers, and takes no writes"
    if snapshot.held_stopped(record.active):
        return f"{old} is kept stopped"
    detached = all(
        snapshot.running(successor) and in_posture(snapshot, successor.engine)
        for successor in record.promotable
    )
    return (
        proof_of_fence(snapshot) if detached and record.partner and await_word_to_promote(snapshot) else None
    )


def _may_have_taken_over(snapshot: Snapshot) -> bool:
    record, partner = snapshot.record, snapshot.record.partner
    if not (record.switching_at and partner) or in_posture(snapshot, partner.engine):
        return False
    old = snapshot.engines.get(record.active.engine)
    return old is None or old.steady_s < snapshot.self_fence_s + FENCE_MARGIN_S


def _latest_standby(snapshot: Snapshot) -> str:
    def reach(engine: str) -> tuple[int, ...]:
        state = snapshot.usable(engine)
        return (state.stamp.epoch, state.progress or 0, state.position) if state and state.stamp else ()

    standbys = [engine for engine in snapshot.record.members if engine != snapshot.record.active.engine]
    return max(standbys, key=reach, default=snapshot.record.active.engine)


def _holding(snapshot: Snapshot, engine: str) -> str:
    state = snapshot.usable(engine)
    if state is None:
        return "is stopped, and cannot be read" if snapshot.halted(engine) else "cannot be seen"
    if state.stamp is None:
        return "is blank" if state.blank else "holds data of unknown origin"
    reach = f"progress {state.progress}" if state.progress else f"position {state.position}"
    return f"holds epoch {state.stamp.epoch} of data set {state.stamp.identity}, up to {reach}"

"""What a person may ask of a sub-domain, and when it is refused."""

from underway.api import Process
from underway.availability.protocol.postures import in_posture
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, commit
from underway.core import Refused, Unavailable


def ask_switchover(snapshot: Snapshot, target: str | None) -> Commit:
    record = snapshot.record
    if target is not None:
        _require_member(snapshot, target)
    if target == record.active.engine:
        raise Refused(f"{target} is the active already")
    if len(record.members) == 1:
        raise Refused(f"{snapshot.subdomain} has one engine, so there is none to switch to")
    if record.permit:
        raise Refused(
            f"{record.permit.engine} holds the permit for planned work; follow it with `underway wait`"
        )
    if record.handover:
        raise Refused(f"a switchover to {record.handover} is under way")
    if not snapshot.running(record.active):
        engine = record.active.engine
        raise Unavailable(f"{engine} is not seen serving: {snapshot.why_down(engine) or 'it has restarted'}")
    if record.phase != "Serving" or record.partner is None or snapshot.stopping:
        raise Refused(
            f"{snapshot.subdomain} has no partner to switch to at the moment; see `underway status`"
        )
    target = target or record.partner.engine
    if not snapshot.in_sync_for(target, 0):
        raise Refused(f"{target} is not in sync; see `underway status`")
    return commit(
        record, "SwitchoverRequested", f"a person asked for {target}", handover=target, aborted=None
    )


def choose_active(snapshot: Snapshot, target: str, accept_loss: bool) -> Commit:
    """Make `target` the active of a sub-domain that cannot open by itself."""
    record = snapshot.record
    _require_member(snapshot, target)
    old = record.active.engine
    if record.phase not in ("Stopped", "FailingOver"):
        raise Refused(f"{old} is still open; `underway switchover` moves the active and loses nothing")
    if not in_posture(snapshot, old):
        raise Refused(f"{old} cannot be shown to be closed: {snapshot.why_down(old)}")
    if not (state := in_posture(snapshot, target)):
        raise Refused(f"{target} cannot be opened: {snapshot.why_down(target)}")
    if not accept_loss:
        holdings = "; ".join(f"{member} {_holding(snapshot, member)}" for member in record.members)
        raise Refused(f"{holdings}. What {target} lacks will be lost; add --accept-loss to go on")
    stamps = [other.stamp for member in record.members if (other := snapshot.usable(member)) and other.stamp]
    identity = state.stamp.identity if state.stamp else record.identity
    epoch = 1 + max([record.epoch, *(stamp.epoch for stamp in stamps if stamp.identity == identity)])
    return commit(
        record,
        "FailedOver",
        f"{target} is active in epoch {epoch}; a person chose it, and {old} answers closed",
        alarming=True,
        phase="Serving",
        identity=identity,
        epoch=epoch,
        stamped_epoch=state.stamp.epoch if state.stamp else 0,
        active=Process(engine=target, incarnation=state.incarnation),
        partner=None,
        candidate=None,
    )


def _require_member(snapshot: Snapshot, engine: str) -> None:
    if engine not in snapshot.record.members:
        raise Refused(
            f"{snapshot.subdomain} has no engine {engine!r}; it has {', '.join(snapshot.record.members)}"
        )


def _holding(snapshot: Snapshot, engine: str) -> str:
    state = snapshot.usable(engine)
    if state is None:
        return "cannot be seen"
    if state.stamp is None:
        return "is blank" if state.blank else "holds data of unknown origin"
    return f"holds epoch {state.stamp.epoch} of data set {state.stamp.identity}"

"""Stopping a sub-domain, and opening one that is stopped: new, adopted, or restarted as a whole."""

from underway.api import Process
from underway.availability.protocol.failover import TEARDOWN_S, fence_or_loss, shut
from underway.availability.protocol.permit import leaving
from underway.availability.protocol.postures import converge, in_posture, route
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Step, Wait, commit
from underway.drivers import EngineState


def stopping(snapshot: Snapshot) -> Step:
    record = snapshot.record
    engine = record.active.engine
    if not snapshot.running(record.active):
        return fence_or_loss(snapshot)
    if step := route(snapshot, None) or converge(snapshot, [engine]):
        return step
    fenced = in_posture(snapshot, engine)
    assert fenced is not None
    behind = [
        member
        for member in record.members
        if (state := snapshot.usable(member)) and state.linked and state.position < fenced.position
    ]
    if (behind or not fenced.durable) and snapshot.phase_s < TEARDOWN_S:
        return Wait(
            "Draining", f"{', '.join(behind) or engine} has yet to store the last writes", "underway status"
        )
    return shut(record, f"{engine} was fenced at position {fenced.position}", alarming=False)


def stopped(snapshot: Snapshot) -> Step | None:
    record = snapshot.record
    engine = record.active.engine
    if step := route(snapshot, None) or converge(snapshot, record.members):
        return step
    if snapshot.stopping or leaving(record) == engine:
        return None
    # A kept record may be older than the volumes, which only a look at all of them can tell.
    needed = record.members if not record.active.incarnation else (engine,)
    if missing := next((member for member in needed if not in_posture(snapshot, member)), None):
        message = f"waiting for {missing}: {snapshot.why_down(missing)}"
        return Wait("EngineStarting", message, f"kubectl describe engine {missing}", patience_s=300)
    state = in_posture(snapshot, engine)
    assert state is not None
    if doubt := _doubt(snapshot, state):
        command = f"underway failover {snapshot.subdomain}"
        return Wait("ChoiceNeeded", f"{doubt}; a person must choose the active", command, patience_s=0)
    active = Process(engine=engine, incarnation=state.incarnation)
    return commit(
        record, "Opened", f"{engine} is active in epoch {record.epoch}", phase="Serving", active=active
    )


def _doubt(snapshot: Snapshot, state: EngineState) -> str | None:
    """Why the recorded active may not hold the latest data."""
    record = snapshot.record
    engine = record.active.engine
    for member in record.members:
        other = snapshot.usable(member)
        if (
            other
            and other.stamp
            and other.stamp.identity == record.identity
            and other.stamp.epoch > record.epoch
        ):
            return f"{member} holds epoch {other.stamp.epoch}, but the record ends at {record.epoch}"
        # A record that has never seen data knows nothing of any volume.
        if other and snapshot.foreign(other) and (member == engine or record.stamped_epoch == 0):
            return f"{member} holds another data set than the record names"
    if state.stamp is None:
        return f"{engine} was the active, but is blank" if record.stamped_epoch else None
    if state.stamp.epoch < record.stamped_epoch:
        return f"{engine} holds epoch {state.stamp.epoch}, but had reached {record.stamped_epoch}"
    return None

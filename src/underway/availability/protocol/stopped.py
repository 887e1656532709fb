"""This module stops a sub-domain, and opens a stopped one that is new, adopted, or restarted as a whole."""

from underway.api import Wait
from underway.availability.protocol.failover import TEARDOWN_S, fence_or_loss, shut
from underway.availability.protocol.permit import leaving
from underway.availability.protocol.postures import converge, hold_for_fence, in_posture, route
from underway.availability.protocol.reopening import reopen
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Step


def stopping(snapshot: Snapshot) -> Step:
    record = snapshot.record
    engine = record.active.engine
    if not snapshot.running(record.active):
        return fence_or_loss(snapshot)
    if step := hold_for_fence(snapshot) or converge(snapshot, [engine]):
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
    return shut(snapshot, f"{engine} was fenced at position {fenced.position}", alarming=False)


def stopped(snapshot: Snapshot) -> Step | None:
    record = snapshot.record
    if step := route(snapshot, None) or converge(snapshot, record.members):
        return step
    return None if snapshot.stopping or leaving(record) == record.active.engine else reopen(snapshot)

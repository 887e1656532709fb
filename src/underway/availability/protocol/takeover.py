"""This module is the second half of a switchover: promote, follow, release, and only then record.

No client waits for the API server, so these calls go out under the Switching revision. The promoted partner
is guarded, and takes no write before the old active follows it. That call is therefore the point of no
return, and the old active's own posture tells whether it has been passed.
"""

import dataclasses

from msgspec.structs import replace

from underway.api import Move, Process
from underway.availability.protocol.postures import converge, in_posture, route
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Send, Step, commit
from underway.clusters.link.messages import Admit, Await

DEADLINE_S = 5.0
"""This deadline is for the whole switchover."""
LINK_S = 1.0
"""Writing the record may wait this long for the old active to be counted as a follower."""


def take_over(snapshot: Snapshot) -> Step | None:
    """Return the takeover's next step, or None until the partner has everything."""
    if not _due(snapshot):
        return None
    switched = _switched(snapshot)
    return _ahead_of(switched, snapshot) or switched


def foreseen(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with the record that a takeover is about to write, if there is one."""
    return dataclasses.replace(snapshot, record=_switched(snapshot).record) if _due(snapshot) else snapshot


def settle(snapshot: Snapshot) -> Step | None:
    """Settle an aborted switchover, which may have passed its point of no return unseen, or may yet."""
    record = snapshot.record
    if not (record.switching_at and record.partner and snapshot.running(record.active)):
        return None
    if record.phase == "Switching":
        return None
    if _mode(snapshot, record.active) == "following":
        return _switched(snapshot)
    if snapshot.engines[record.active.engine].revision <= record.switching_at:
        return Send(Admit(record.active.engine, record.revision, prepare=False))
    return None


def _due(snapshot: Snapshot) -> bool:
    record, partner = snapshot.record, snapshot.record.partner
    if record.phase != "Switching" or partner is None:
        return False
    if _mode(snapshot, partner) == "open" or _mode(snapshot, record.active) == "following":
        return True
    fenced = snapshot.running(record.active) and in_posture(snapshot, record.active.engine)
    standby = snapshot.running(partner)
    if not (fenced and standby and snapshot.engines[partner.engine].revision == record.revision):
        return False
    return standby.history == fenced.history and standby.position >= fenced.position


def _mode(snapshot: Snapshot, process: Process) -> str | None:
    """Return the process's mode, or None unless it has been seen since the switchover began."""
    state, began = snapshot.running(process), snapshot.record.switching_at
    return state.posture.mode if state and 0 < began <= snapshot.engines[process.engine].revision else None


def _ahead_of(switched: Commit, snapshot: Snapshot) -> Send | None:
    """Return the next call that clients wait for.

    Whatever is slow or amiss is left until the new record is written.
    """
    record, active = snapshot.record, snapshot.running(switched.record.active)
    old, new = record.active.engine, switched.record.active.engine
    if not (active and snapshot.running(record.active)) or record.switching_at != record.revision:
        return None
    if snapshot.stopping or snapshot.phase_s >= DEADLINE_S or snapshot.engines[new].unfollowed_s >= LINK_S:
        return None
    ahead = dataclasses.replace(snapshot, record=replace(switched.record, revision=record.revision))
    # The old active can begin to follow while the promotion is still under way.
    if step := converge(ahead, [old, new] if active.posture.mode == "open" else [new]):
        return step
    if not active.writable:
        return Send(Await(new))
    # The route has the next revision, so that no router takes a saved hold for later news.
    address = snapshot.addresses.get(new)
    return route(dataclasses.replace(snapshot, record=switched.record), address) if address else None


def _switched(snapshot: Snapshot) -> Commit:
    record, partner = snapshot.record, snapshot.record.partner
    assert partner is not None
    old, new = record.active.engine, partner.engine
    fenced = snapshot.engines[old].last_fenced if old in snapshot.engines else None
    # A leader that has not seen the fence can only say where the pair is now.
    seen = fenced or snapshot.running(partner) or snapshot.running(record.active)
    assert seen is not None
    move = Move(
        epoch=record.epoch + 1,
        kind="Switchover",
        why=record.cause,
        old=old,
        new=new,
        old_position=fenced.position if fenced else None,
        new_position=seen.position,
        history=seen.history,
        proof=f"{old} answered that it was fenced",
    )
    where = f" at position {fenced.position}" if fenced else ""
    return commit(
        record,
        "Switched",
        f"{new} is active in epoch {record.epoch + 1}; {old} was fenced{where}",
        phase="Serving",
        epoch=record.epoch + 1,
        active=partner,
        partner=record.active,
        handover=None,
        aborted=None,
        move=move,
        switching_at=0,
        switched_at=record.revision + 1,
    )

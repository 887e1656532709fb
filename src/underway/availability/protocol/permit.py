"""The permit is granted once nothing depends on its engine any more."""

from msgspec.structs import replace

from underway.api import Permit, Record, Wait
from underway.availability.protocol.switchover import RETRY_AFTER_S, begin_switchover
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Step, commit

OUTAGE_S = 10.0


def leaving(record: Record) -> str | None:
    """Return the engine that is about to stop, or has stopped."""
    return record.permit.engine if record.permit and record.permit.stage in ("Requested", "Granted") else None


def clear_the_way(snapshot: Snapshot) -> Step | None:
    """Work towards granting the permit, in a serving sub-domain whose active is in its posture.

    A partner is relieved by pairing instead.
    """
    record, permit = snapshot.record, snapshot.record.permit
    if permit is None or permit.stage != "Requested":
        return None
    if permit.engine != record.active.engine:
        return None if permit.engine in record.counted else _grant(record, permit)
    if len(record.members) == 1:
        return commit(
            record, "Stopping", f"{permit.engine} is the only engine; clients wait", phase="Stopping"
        )
    if permit.in_place:
        return commit(record, "Stopping", f"{permit.engine} stays active; clients wait", phase="Stopping")
    if record.aborted and snapshot.phase_s < RETRY_AFTER_S:
        return Wait("SwitchoverAborted", f"{record.aborted}; it will be tried again", "underway status")
    return begin_switchover(snapshot, f"{permit.engine} is about to stop") or Wait(
        "NoPartner", f"{permit.engine} stays active until it has a partner in sync", "underway status"
    )


def grant_in_outage(snapshot: Snapshot) -> Commit | None:
    """Grant the permit if nothing serves anyway, since the new spec may be the cure."""
    record, permit = snapshot.record, snapshot.record.permit
    if permit is None or permit.stage != "Requested":
        return None
    if record.phase == "Stopped":
        return _grant(record, permit)
    if snapshot.running(record.active) or record.active.engine not in snapshot.engines:
        return None
    promotable = record.promotable if record.partner else []
    if any(snapshot.running(successor) for successor in promotable):
        return None
    counted = permit.engine == record.active.engine or permit.engine in [
        successor.engine for successor in promotable
    ]
    down = snapshot.down_for(permit.engine if counted else record.active.engine, OUTAGE_S)
    return _grant(record, permit) if down else None


def _grant(record: Record, permit: Permit) -> Commit:
    return commit(
        record, "PermitGranted", f"{permit.engine} may stop", permit=replace(permit, stage="Granted")
    )

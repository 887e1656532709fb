"""This module arms and lifts the routers' barrier. Weakening is recorded first, and strengthening last.

With the barrier on, no router acknowledges a write without the partner. Once the engines are sealed, no
client gets past the routers either, so detaching the partner is the fence.
"""

from underway.api import Barrier, Record
from underway.availability.protocol.postures import converge, hold_for_fence, in_posture
from underway.availability.snapshot import Routed, Snapshot
from underway.availability.steps import Commit, Send, commit
from underway.drivers import EngineState

_WORDS: dict[Barrier, tuple[str, str]] = {
    "off": ("BarrierLifted", "routers no longer wait for the partner before they reply"),
    "on": ("BarrierArmed", "routers wait for the partner before they reply"),
    "sealing": ("Sealing", "the engines are to take applications' writes only from routers"),
    "sealed": ("Sealed", "the engines take applications' writes only from routers"),
}


def lift_barrier(snapshot: Snapshot, active: EngineState) -> Commit | None:
    record, wanted = snapshot.record, snapshot.barrier if active.knows_routers else "off"
    if record.sealing and wanted in ("off", "on"):
        message = "the engines take applications' own logins again, so a failover waits for the fence"
        return commit(record, "Unsealed", message, barrier="on")
    states = filter(None, map(snapshot.usable, record.members))
    if record.barrier == "on" and wanted == "off" and not any(each.posture.sealed for each in states):
        return _record(record, "off")
    return None


def seal(snapshot: Snapshot, active: EngineState) -> Send | None:
    """Sealing closes the active's sessions, so the routers first bring theirs to rest."""
    if snapshot.record.sealing and active.posture.mode == "open" and not active.posture.sealed:
        return hold_for_fence(snapshot) or converge(snapshot, [snapshot.record.active.engine])
    return None


def arm_barrier(snapshot: Snapshot, active: EngineState) -> Commit | None:
    record, wanted = snapshot.record, snapshot.barrier
    # A record that the API server refuses must not keep clients waiting.
    if snapshot.failure or snapshot.stopping or not active.knows_routers:
        return None
    if record.barrier == "sealing":
        return _record(record, "sealed") if in_posture(snapshot, record.active.engine) else None
    # Routers that still lead past the barrier would give a sealed engine the clients' own passwords.
    ready = snapshot.routed is Routed.HELD or (record.barrier == "on" and snapshot.routed_to_active)
    # An engine that cannot be sealed would keep the clients held.
    able = all(state.knows_routers for state in filter(None, map(snapshot.usable, record.members)))
    if wanted == "sealed" and not record.sealing and ready and able:
        return _record(record, "sealing")
    return _record(record, "on") if record.barrier == "off" and wanted != "off" else None


def _record(record: Record, barrier: Barrier) -> Commit:
    return commit(record, *_WORDS[barrier], barrier=barrier)

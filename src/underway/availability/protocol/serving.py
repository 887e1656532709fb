"""This module decides the steps while the active is open. What clients are waiting for comes first."""

from underway.api import Wait
from underway.availability.protocol.deposed import readmit
from underway.availability.protocol.failover import active_lost
from underway.availability.protocol.gateways import leave_gateways
from underway.availability.protocol.pairing import pair, partner_lost
from underway.availability.protocol.permit import clear_the_way
from underway.availability.protocol.postures import converge, route
from underway.availability.protocol.sealing import arm_barrier, lift_barrier, seal
from underway.availability.protocol.switchover import hand_over
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Send, Step, commit
from underway.clusters.link.messages import Await, WriteStamp
from underway.drivers import EngineState, Stamp

READ_ONLY_AFTER_S = 2.0
"""Clients are held this long for an active that cannot take writes. Then they may at least read."""


def serving(snapshot: Snapshot) -> Step | None:
    record = snapshot.record
    active = snapshot.running(record.active)
    if active is None:
        return active_lost(snapshot)
    step: Step | None
    if step := partner_lost(snapshot, active) or lift_barrier(snapshot, active):
        return step
    if step := seal(snapshot, active) or converge(snapshot, record.counted):
        return step
    if record.stamped_epoch == 0:
        return _stamp(snapshot, active)
    step = (
        arm_barrier(snapshot, active)
        or leave_gateways(snapshot, active)
        or _release_clients(snapshot, active)
    )
    if step := step or converge(snapshot, record.members):
        return step
    # A change of partner is finished first, so that one standby is known to have everything.
    if snapshot.stopping and not (record.partner and record.candidate):
        return commit(record, "Stopping", "stopping the sub-domain", phase="Stopping", candidate=None)
    steps = [
        hand_over(snapshot),
        clear_the_way(snapshot),
        pair(snapshot, active),
        _stamp(snapshot, active),
        readmit(snapshot),
    ]
    # An action comes before a wait, so that no wait holds up other work.
    return min(filter(None, steps), key=lambda step: isinstance(step, Wait), default=None)


def _release_clients(snapshot: Snapshot, active: EngineState) -> Step | None:
    record = snapshot.record
    engine = record.active.engine
    address = None if snapshot.stopping else snapshot.addresses.get(engine)
    if address is None or not (release := route(snapshot, address)):
        return None
    if active.writable or snapshot.engines[engine].unfollowed_s >= READ_ONLY_AFTER_S:
        return release
    return Send(Await(engine)) if record.switched_at == record.revision else None


def _stamp(snapshot: Snapshot, active: EngineState) -> Step | None:
    record = snapshot.record
    stamp = Stamp(record.identity, record.epoch)
    if active.stamp != stamp:
        call = WriteStamp(record.active.engine, record.revision, record.active.incarnation, stamp)
        return Send(call) if active.writable else None
    if record.stamped_epoch != record.epoch:
        return commit(record, "Stamped", f"the data carries epoch {record.epoch}", stamped_epoch=record.epoch)
    return None

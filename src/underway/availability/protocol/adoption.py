"""This module handles engines that have obeyed a later record than the hub has.

That happens when the hub was restored from a backup, or a person acted without it. An engine that takes
writes at this moment is the only one that can: it either has its partner, whom any failover would have
detached, or was recorded as alone. So the record catches up with that engine.
"""

import dataclasses

from msgspec.structs import replace

from underway.api import EPOCHS_PER_GENERATION, REVISIONS_PER_GENERATION, Move, Process, Wait
from underway.availability.protocol.failover import shut
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, commit
from underway.drivers import EngineState


def catch_up(snapshot: Snapshot) -> Commit | Wait | None:
    record = snapshot.record
    latest = max(snapshot.engines, key=lambda engine: snapshot.engines[engine].revision, default=None)
    if latest is None or (revision := snapshot.engines[latest].revision) <= record.revision:
        return None
    ours = {
        engine: (state.stamp.epoch, state)
        for engine in record.members
        if (state := snapshot.usable(engine)) and state.stamp and state.stamp.identity == record.identity
    }
    generation = revision // REVISIONS_PER_GENERATION
    epoch = max(record.epoch, generation * EPOCHS_PER_GENERATION, *(each for each, _ in ours.values()))
    for engine, (stamped, state) in ours.items():
        if stamped == epoch and state.writable:
            return _adopt(snapshot, engine, state, epoch, revision)
    if snapshot.stopping or all(_idle(snapshot, engine) for engine in record.members):
        # Nothing says which has the latest data. An epoch that none of them holds makes a person choose.
        stopped = shut(
            snapshot, f"{latest} has acted on a newer record than the hub has, and no engine serves"
        )
        unknown = {
            "epoch": epoch + 1,
            "stamped_epoch": epoch + 1,
            "active": Process(engine=record.active.engine),
        }
        return dataclasses.replace(stopped, record=replace(stopped.record, revision=revision + 1, **unknown))
    message = (
        f"{latest} has acted on a newer record than the hub has, and no such engine is seen taking writes"
    )
    return Wait("RecordBehind", message, "underway status", patience_s=10)


def _idle(snapshot: Snapshot, engine: str) -> bool:
    """Tell whether the engine neither serves nor follows one that does, and is not about to."""
    if state := snapshot.usable(engine):
        return state.posture.mode != "open" and not state.linked
    return snapshot.halted(engine) and snapshot.engines[engine].exits is not None


def _adopt(snapshot: Snapshot, engine: str, state: EngineState, epoch: int, revision: int) -> Commit:
    record, old = snapshot.record, snapshot.record.active.engine
    forced = revision // REVISIONS_PER_GENERATION > record.revision // REVISIONS_PER_GENERATION
    why = "a person forced it while the hub was gone" if forced else "the hub's record was out of date"
    move = Move(
        epoch=epoch,
        kind="Adoption",
        why=why,
        old=old,
        new=engine,
        new_position=state.position,
        history=state.history,
        proof="a person said that the old site was down" if forced else f"{engine} was taking writes",
    )
    apart = tuple(
        member
        for member in record.members
        if member != engine
        and not ((other := snapshot.usable(member)) and other.linked and other.history == state.history)
    )
    return commit(
        record,
        "Adopted",
        f"{engine} is active in epoch {epoch}; {why}",
        alarming=True,
        revision=revision + 1,
        phase="Serving",
        epoch=epoch,
        stamped_epoch=epoch,
        active=Process(engine=engine, incarnation=state.incarnation),
        partner=None,
        candidate=None,
        handover=None,
        permit=None,
        move=move if epoch > record.epoch else record.move,
        rivals=(),
        stored=0,
        deposed=apart,
        diverged=tuple(each for each in apart if each in record.diverged or (forced and each == old)),
    )

"""This module opens a sub-domain whose engines are all closed.

It opens the copy that is provably the latest, or asks a person to choose. A copy can come back shorter than
it was, by a power cut, a repair of its file or a restored snapshot. The epoch in its stamp does not show
that. Its progress does, when compared with that of its rivals and of the record.
"""

from underway.api import Move, Process, Wait
from underway.availability.protocol.postures import in_posture
from underway.availability.protocol.sites import await_word_to_reopen
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, commit, engine_logs
from underway.drivers import EngineState

ASK_AFTER_S = 30.0
"""A copy may stay away this long before a person is asked. It is still used if it comes back first."""


def reopen(snapshot: Snapshot) -> Commit | Wait:
    record = snapshot.record
    old = record.active.engine
    contenders = [old, *(each for each in record.rivals if each in record.members)]
    # A kept record may be older than the volumes, which only a look at all of them can tell.
    needed = contenders if record.active.incarnation else record.members
    copies = {member: state for member in record.members if (state := in_posture(snapshot, member))}
    if missing := next((member for member in needed if member not in copies), None):
        return _await_copy(snapshot, missing, copies)
    if replaying := next((each for each in contenders if copies[each].replaying), None):
        return Wait("EngineStarting", f"{replaying} is replaying its log", engine_logs(replaying), 600)
    if wait := await_word_to_reopen(snapshot):
        return wait
    latest = old
    for rival in contenders:
        if not snapshot.foreign(copies[rival]) and _is_later(copies[rival], copies[latest]):
            latest = rival
    if doubt := _doubt(snapshot, copies[old]) or _shortfall(snapshot, latest, copies):
        return _ask(f"{doubt}; a person must choose the active", f"underway failover {snapshot.subdomain}")
    return _open(snapshot, latest, copies[latest])


def _await_copy(snapshot: Snapshot, missing: str, copies: dict[str, EngineState]) -> Wait:
    active, observation = snapshot.record.active, snapshot.engines.get(missing)
    old, loading = active.engine, observation is not None and observation.state is not None
    hopeless = (observation and observation.exits) or (not loading and snapshot.phase_s >= ASK_AFTER_S)
    others = sorted((each for each, state in copies.items() if state.stamp), key=lambda each: each != old)
    why = snapshot.why_down(missing)
    if not (hopeless and others and (old in copies or snapshot.held_stopped(active))):
        return Wait(
            "EngineStarting", f"waiting for {missing}: {why}", f"kubectl describe engine {missing}", 300
        )
    if observation and observation.exits:
        why = f"it keeps exiting: {observation.exits.last_words}"
    remedy = f"bring it back, or go on without it{machine_caveat(snapshot)}"
    return _ask(
        f"{missing} may have the latest data, but cannot be read ({why}); {remedy}",
        f"underway failover {snapshot.subdomain} --to {others[0]}",
    )


def machine_caveat(snapshot: Snapshot) -> str:
    """Return a warning, if one is needed, that the old active's machine may still be running.

    Kubernetes replaces the pods of a deleted Node without knowing that they have ended. A person can know.
    """
    old = snapshot.record.active.engine
    if not snapshot.halted(old) or snapshot.engines[old].exits:
        return ""
    return f". If {old}'s pod was replaced while its node was silent, first make sure that the machine is off"


def _ask(message: str, command: str) -> Wait:
    return Wait("ChoiceNeeded", message, command, patience_s=0)


def _is_later(one: EngineState, other: EngineState) -> bool:
    """Compare two copies of one line of writes. Use positions if an engine reports no progress."""
    if one.stamp is None or other.stamp is None:
        return False
    if one.stamp.epoch != other.stamp.epoch:
        return one.stamp.epoch > other.stamp.epoch
    if one.progress is not None and other.progress is not None:
        return one.progress > other.progress
    return one.history == other.history and one.position > other.position


def _doubt(snapshot: Snapshot, state: EngineState) -> str | None:
    """Say why the recorded active's volume may not be the one that the record speaks of, or return None."""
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
        return f"{engine} was the active, but its volume is blank" if record.stamped_epoch else None
    if state.stamp.epoch < record.stamped_epoch:
        return f"{engine} holds epoch {state.stamp.epoch}, but had reached {record.stamped_epoch}"
    return None


def _shortfall(snapshot: Snapshot, latest: str, copies: dict[str, EngineState]) -> str | None:
    """Say why even the latest of the copies that counted has lost writes, or return None."""
    record, state = snapshot.record, copies[latest]
    if state.progress is not None and state.progress < record.stored:
        return f"{latest} has come back with less data than the active was known to have stored"
    # Such a standby may lack writes too, so neither is provably the latest.
    for member, other in copies.items():
        if member not in record.deposed and not snapshot.foreign(other) and _is_later(other, state):
            return f"{latest} has come back with less data than {member} has, which was not its partner"
    return None


def _open(snapshot: Snapshot, engine: str, state: EngineState) -> Commit:
    record, old = snapshot.record, snapshot.record.active.engine
    active = Process(engine=engine, incarnation=state.incarnation)
    opened = {"phase": "Serving", "active": active, "rivals": (), "stored": 0}
    if engine == old:
        return commit(
            record, "Opened", f"{engine} is active in epoch {record.epoch}", alarming=False, **opened
        )
    move = Move(
        epoch=record.epoch + 1,
        kind="Failover",
        why=f"both had stopped, and {old} came back with less data than {engine}",
        old=old,
        new=engine,
        new_position=state.position,
        history=state.history,
        proof=f"{old} answers, and takes no writes",
    )
    return commit(
        record,
        "FailedOver",
        f"{engine} is active in epoch {move.epoch}; {move.why}",
        alarming=True,
        epoch=move.epoch,
        move=move,
        deposed=(*(each for each in record.deposed if each != engine), old),
        **opened,
    )

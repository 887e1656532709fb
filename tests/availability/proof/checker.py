"""The promises, judged from what the engines really hold and do, not from what was reported.

Every acknowledged write is owed: any engine that can acknowledge more must hold it. These are excused:

- Failover: plain writes that the promoted engine lacks. Those that a follower has confirmed, or that
  have passed the barrier, stay owed.
- Alone: what the active's own disk loses while the record names no partner. That includes writes that
  a candidate has confirmed under `available`, and a crash not yet reported when "alone" is recorded.
- Both lost: what the disks of the active and of its successors all lose, when a successor is lost as well.
- A person's choice: what the chosen engine lacks.
"""

from typing import NamedTuple

from tests.availability.proof.engine import Write


class Violation(Exception):
    pass


class TwoWriters(Violation):
    pass


class LostWrite(Violation):
    pass


class UnprotectedWrite(Violation):
    pass


class StaleEngineOpened(Violation):
    pass


class NeedlessDisruption(Violation):
    pass


class Ledger(NamedTuple):
    acknowledged: frozenset[Write] = frozenset()
    confirmed: frozenset[Write] = frozenset()
    faulted: bool = False
    """An engine has crashed or been cut off. Trouble in the control plane does not count."""

    def limited_to(self, log):
        return self._replace(
            acknowledged=self.acknowledged.intersection(log), confirmed=self.confirmed.intersection(log)
        )


def check(world):
    writers = [engine for engine in world.engines if world.acknowledges(engine)]
    if len(writers) > 1:
        raise TwoWriters(f"{writers[0].name} and {writers[1].name} both acknowledge writes")
    ledger = world.ledger
    for kind, owed in (("confirmed", ledger.confirmed), ("plain", ledger.acknowledged)):
        if writers and (lost := owed.difference(writers[0].log)):
            raise LostWrite(f"{writers[0].name} takes writes, but lacks {kind} write {min(lost).number}")
    if world.record.durability == "strict" and world.record.stamped_epoch and not world.record.partner:
        # Only a posture of an earlier revision may still rest on a partner that has been dropped.
        candidate = world.record.candidate
        if candidate and any(
            w.stored == world.record.revision and candidate.engine in w.counted for w in writers
        ):
            raise UnprotectedWrite(f"{writers[0].name} takes writes under strict durability with no partner")
    # Promise 3 ahead of time: were the active lost now, one successor would have every confirmed write.
    record = world.record
    promotable = [process for process in (record.partner, record.candidate) if process]
    if record.partner and ledger.confirmed and all(map(world.runs, promotable)):
        logs = (world.engine(successor.engine).log for successor in promotable)
        if not any(map(ledger.confirmed.issubset, logs)):
            raise UnprotectedWrite(f"{record.partner.engine} is the partner, but lacks a confirmed write")


def check_erasure(world, name):
    """A spare's volume may go only if two other engines have every write that it has and that counts."""
    held = {write for write in world.ledger.confirmed if write in world.engine(name).log}
    whole = [each for each in world.record.members if each != name and held <= set(world.engine(each).log)]
    # A fault may have struck one of the two since they were last seen.
    if len(whole) < (1 if world.ledger.faulted else 2):
        raise Violation(f"the volume of {name} goes, and only {whole} have its writes")


def check_planned_stop(world, name):
    record = world.record
    needed = world.engine(name).takes_writes or world.engine(name).process in (
        record.partner,
        record.candidate,
    )
    if needed and not world.ledger.faulted:
        raise NeedlessDisruption(f"{name} is stopped for planned work while the sub-domain depends on it")


def after_crash(world):
    """The ledger without what the exemptions "alone" and "both lost" excuse."""
    record = world.record
    promotable = filter(None, (record.partner, record.candidate))
    if (
        not world.ledger.faulted
        or world.runs(record.active)
        or (record.partner and all(map(world.runs, promotable)))
    ):
        return world.ledger
    rivals = [successor.engine for successor in record.promotable] if record.partner else record.rivals
    logs = [world.engine(name).log for name in (record.active.engine, *rivals)]
    return world.ledger.limited_to(max(logs, key=len))


def after_commit(before, world, seen_running):
    """Judge a change of the record that no person chose. `seen_running` is of its active."""
    record, ledger = world.record, world.ledger
    active = world.engine(record.active.engine)
    if record.phase == "FailingOver" and not ledger.faulted:
        raise NeedlessDisruption("a failover has begun without a fault")
    if before.phase == "Stopped" and record.phase == "Serving" and world.runs(record.active):
        best = max(world.engines, key=lambda engine: engine.epoch)
        if active.epoch < min(best.epoch, before.stamped_epoch):
            raise StaleEngineOpened(f"{active.name} is opened, though {best.name} holds a later epoch")
    if before.phase == "FailingOver" and record.epoch > before.epoch:
        ledger = ledger._replace(acknowledged=ledger.acknowledged.intersection(active.log))
    # No protocol can tell a crash that is not yet reported from one that comes just after the change.
    return after_crash(world._replace(ledger=ledger)) if seen_running else ledger

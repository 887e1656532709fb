"""An engine that was left behind by a failover may hold writes that no other has.

It stays closed until one copy of its data is set aside, since following would overwrite them.
"""

from msgspec.structs import replace

from underway.availability.protocol.postures import in_posture
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Send, commit
from underway.clusters.link.messages import SetAside


def readmit(snapshot: Snapshot) -> Commit | Send | None:
    record, move = snapshot.record, snapshot.record.move
    for engine in record.deposed:
        rest = tuple(each for each in record.deposed if each != engine)
        state = in_posture(snapshot, engine)
        if engine == record.active.engine or engine not in record.members or (state and state.blank):
            diverged = tuple(each for each in record.diverged if each != engine)
            return commit(
                record, "Readmitted", f"{engine} has nothing to set aside", deposed=rest, diverged=diverged
            )
        if state is None or engine in record.diverged:
            continue
        if move is None or state.history != move.history:
            extent = "has no position to compare, and may have had writes that no other engine got"
        elif state.position > move.new_position:
            extent = (
                f"had reached position {state.position}, {state.position - move.new_position} past {move.new}"
            )
        else:
            return commit(record, "Readmitted", f"{engine} had nothing that {move.new} lacked", deposed=rest)
        message = f"{engine} {extent}; that is kept in a new set-aside folder on its volume"
        spare = record.spare
        if spare and spare.engine == engine:
            spare = replace(spare, keeps_volume=True)
        return Send(
            SetAside(engine, record.revision),
            then=commit(record, "SetAside", message, alarming=True, deposed=rest, spare=spare),
        )
    return None

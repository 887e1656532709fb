"""This module moves replication and sessions off a gateway that is leaving, before that closes them."""

from underway.availability.protocol.postures import hold_for_fence, source_of
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Send
from underway.clusters.link.messages import Redial
from underway.drivers import EngineState


def leave_gateways(snapshot: Snapshot, active: EngineState) -> Send | None:
    """Return the next call. The route that lets the clients go again has the routers dial anew."""
    record, departure = snapshot.record, snapshot.departure
    if departure is None or not active.writable:
        return None
    for engine in departure.staying:
        source, state = source_of(record, engine), snapshot.usable(engine)
        if source and state and state.linked and snapshot.apart(source, engine):
            # A guard with a time limit refuses writes while its follower is away. Any other makes them wait.
            hold = hold_for_fence(snapshot) if snapshot.self_fence_s else None
            return hold or Send(Redial(engine))
    # A relay's sessions move unnoticed only in a hold.
    return hold_for_fence(snapshot) if record.barrier != "off" and not departure.routed else None

"""This module derives each engine's posture from the record, and the calls that bring the posture about."""

from collections.abc import Iterable

from underway.api import Record
from underway.availability.snapshot import Routed, Snapshot
from underway.availability.steps import Send
from underway.clusters.link.messages import Assume, SetRoute
from underway.drivers import CLOSED, EngineState, Posture


def source_of(record: Record, engine: str) -> str | None:
    """Return the engine that a standby copies from.

    Only a standby whose copy may count follows the active itself.
    """
    if (
        record.phase in ("Stopped", "FailingOver")
        or engine == record.active.engine
        or engine in record.deposed
    ):
        return None
    if record.candidate and record.candidate.engine == engine:
        return record.active.engine
    # While pairing, the outgoing partner keeps what it has: it may hold the only confirmed copy.
    if record.partner is None or record.phase == "Pairing":
        return None
    return record.active.engine if record.partner.engine == engine else record.partner.engine


def posture_of(snapshot: Snapshot, engine: str, state: EngineState) -> Posture:
    record = snapshot.record
    if record.phase in ("Stopped", "FailingOver"):
        return CLOSED
    followers = tuple(sorted(member for member in record.members if source_of(record, member) == engine))
    if engine == record.active.engine:
        if state.incarnation != record.active.incarnation:
            return CLOSED
        if record.phase in ("Switching", "Stopping"):
            return Posture("fenced", followers=followers, sealed=record.sealing)
        return _open(record, followers)
    source = snapshot.address(source_of(record, engine) or "", engine)
    if source is None or (state.posture.mode == "closed" and snapshot.foreign(state)):
        return CLOSED
    return Posture("following", source, followers, sealed=record.sealing)


def _open(record: Record, followers: tuple[str, ...]) -> Posture:
    # A new data set has no client yet, and must take its stamp before any standby copies it.
    strict = record.durability == "strict" and record.stamped_epoch > 0
    guarded = strict or record.partner is not None or record.phase == "Pairing"
    # A candidate would satisfy the guard before it may be promoted.
    barred = strict and record.partner is None and record.candidate is not None
    return Posture("open", followers=followers, guarded=guarded, barred=barred, sealed=record.sealing)


def in_posture(snapshot: Snapshot, engine: str) -> EngineState | None:
    """Return the engine's state, if it is as the record wants it and no late call can change that."""
    state = snapshot.usable(engine)
    if state and snapshot.engines[engine].revision == snapshot.record.revision:
        return state if state.posture == posture_of(snapshot, engine, state) else None
    return None


def converge(snapshot: Snapshot, engines: Iterable[str]) -> Send | None:
    """Return the call for the first of `engines` that needs one. List sources before their followers."""
    record = snapshot.record
    for engine in engines:
        if (state := snapshot.usable(engine)) and not in_posture(snapshot, engine):
            posture = posture_of(snapshot, engine, state)
            return Send(Assume(engine, record.revision, state.incarnation, posture, _awaited(record, engine)))
    return None


def _awaited(record: Record, engine: str) -> tuple[str, ...]:
    others = (each for each in record.members if each not in (engine, record.active.engine))
    return (
        tuple(each for each in others if source_of(record, each) is None)
        if engine == record.active.engine
        else ()
    )


def hold_for_fence(snapshot: Snapshot) -> Send | None:
    """Hold new clients, but close no session: some would send again what the active may still apply.

    The engine closes the sessions itself, once it has answered all that it has applied.
    """
    return route(snapshot, None, draining=True)


def route(snapshot: Snapshot, address: str | None, draining: bool = False) -> Send | None:
    """Return the call that sends clients to `address`, or holds them, unless that is so already."""
    if snapshot.routed == (address or Routed.HELD):
        return None
    record, port = snapshot.record, snapshot.service_port
    return Send(
        SetRoute(snapshot.subdomain, record.identity, record.revision, port, address, draining=draining)
    )

"""This module gains, changes and drops the partner. Weakening is recorded first, and strengthening last.

In Joining, the candidate copies from the active. In Pairing, the guard is armed with the candidate as the
only follower, and the candidate must pass the position that was read after that. Then it is recorded as the
partner. Through a change the outgoing partner stays in the record: every confirmed write is on one of the
two.
"""

from underway.api import Process, Wait
from underway.availability.protocol.permit import leaving
from underway.availability.protocol.postures import in_posture
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Send, Step, commit, engine_logs
from underway.clusters.link.messages import Await
from underway.drivers import EngineState

UNFOLLOWED_S = 1.0
"""A partner that still answers may leave the active unable to take writes for this long."""
RECOVERY_S = 3.0
"""An active that was busy has not read its partner's acknowledgements, and gets this long to read them."""
ARM_AFTER_S = 0.5
PAIRING_S = 4.0
CHANGE_S = 10.0
SPREAD_AFTER_S = 10.0
"""A standby must keep up for this long before it relieves a partner that is nearer to the active."""
RELIEF_S = 5.0
"""A partner that must leave waits this long for another standby to become able to relieve it."""


def partner_lost(snapshot: Snapshot, active: EngineState) -> Commit | None:
    record, partner = snapshot.record, snapshot.record.partner
    if partner is None:
        return None
    if snapshot.ended(partner):
        return _drop_partner(snapshot, snapshot.how_ended(partner), alarming=True)
    # Strict durability gains nothing by dropping the partner, and would lose the right to promote it.
    if record.durability == "available" and record.phase == "Serving" and _unfollowed(snapshot, active):
        return _drop_partner(snapshot, f"{partner.engine} has stopped following", alarming=True)
    return None


def _unfollowed(snapshot: Snapshot, active: EngineState) -> bool:
    record = snapshot.record
    if not in_posture(snapshot, record.active.engine) or active.followed:
        return False
    partner_down = record.partner is not None and snapshot.down_for(record.partner.engine, 0)
    observation = snapshot.engines[record.active.engine]
    return partner_down or (
        observation.unfollowed_s >= UNFOLLOWED_S and observation.answering_s >= RECOVERY_S
    )


def _drop_partner(snapshot: Snapshot, why: str, alarming: bool) -> Commit:
    record = snapshot.record
    effect = "takes no writes without a partner" if record.durability == "strict" else "runs alone"
    return commit(record, "Alone", f"{why}; {record.active.engine} {effect}", alarming=alarming, partner=None)


def pair(snapshot: Snapshot, active: EngineState) -> Step | None:
    if candidate := snapshot.record.candidate:
        return _advance(snapshot, active, candidate)
    return _choose(snapshot, active)


def _choose(snapshot: Snapshot, active: EngineState) -> Step | None:
    record, partner = snapshot.record, snapshot.record.partner
    elsewhere_first = sorted(
        record.members,
        key=lambda each: (each == record.passed_over, -snapshot.distance(each, record.active.engine)),
    )
    standbys = {
        engine: state
        for engine in elsewhere_first
        if engine not in (record.active.engine, partner and partner.engine, leaving(record), *record.deposed)
        and (state := snapshot.usable(engine))
        and not snapshot.foreign(state)
    }
    # Positions decide between an outgoing partner and its relief, so they must share a history.
    related = [engine for engine, state in standbys.items() if state.history == active.history]
    if partner is None:
        choice = [each for each in related if each != record.passed_over] or list(standbys)
    elif record.handover in related:
        choice = [record.handover]
    elif partner.engine == leaving(record):
        if not related:
            if standbys and snapshot.phase_s < RELIEF_S:
                return Wait(
                    "Relieving", f"waiting for another standby to replace {partner.engine}", "underway status"
                )
            return _drop_partner(snapshot, f"{partner.engine} is about to stop", alarming=False)
        choice = related
    elif standbys and _unfollowed(snapshot, active):
        if not related:
            return _drop_partner(snapshot, f"{partner.engine} has stopped following", alarming=True)
        choice = related
    elif record.permit or record.handover:
        choice = []
    else:
        settled = (engine for engine in related if snapshot.in_sync_for(engine, SPREAD_AFTER_S))
        present = snapshot.distance(partner.engine, record.active.engine)
        choice = [engine for engine in settled if snapshot.distance(engine, record.active.engine) > present]
    if not choice:
        return None
    if partner and record.switching_at and not _shares_history(snapshot, partner.engine, active):
        # A switchover that was given up may have promoted it, and then its position means nothing.
        return _drop_partner(snapshot, f"{partner.engine} may have diverged from the active", alarming=True)
    candidate = Process(engine=choice[0], incarnation=standbys[choice[0]].incarnation)
    return commit(
        record, "Joining", f"{candidate.engine} is to be the partner", phase="Joining", candidate=candidate
    )


def _shares_history(snapshot: Snapshot, engine: str, active: EngineState) -> bool:
    state = in_posture(snapshot, engine)
    return state is not None and state.history == active.history


def _advance(snapshot: Snapshot, active: EngineState, candidate: Process) -> Step:
    record, engine = snapshot.record, candidate.engine
    if why := _failed(snapshot, active, candidate):
        # The candidate may have confirmed writes that the outgoing partner lacks, so neither counts now.
        message = f"{engine} does not become the partner: {why}"
        aborted = message if record.handover else record.aborted
        return commit(
            record,
            "Alone",
            message,
            phase="Serving",
            partner=None,
            candidate=None,
            handover=None,
            aborted=aborted,
            passed_over=engine if _out_of_reach(snapshot, engine) else record.passed_over,
        )
    state = in_posture(snapshot, engine)
    # Arming for a standby that falls behind again would stop the writes, unless they are stopped anyway.
    proved = snapshot.in_sync_for(engine, ARM_AFTER_S if active.writable else 0)
    if record.phase == "Joining" and state and proved:
        return commit(record, "Pairing", f"making writes depend on replication to {engine}", phase="Pairing")
    if record.phase == "Pairing" and state:
        mark = snapshot.engines[record.active.engine].mark
        if not (state.history == active.history and state.position >= mark):
            return Send(Await(engine, mark))
        return commit(
            record,
            "Paired",
            f"{engine} is the partner",
            phase="Serving",
            partner=candidate,
            candidate=None,
            switching_at=0,
        )
    return Wait("CatchingUp", f"{engine} is catching up", engine_logs(engine), patience_s=600)


def _out_of_reach(snapshot: Snapshot, engine: str) -> bool:
    """Tell whether the engine is stuck in another cluster, while another standby could be the partner."""
    record, observation = snapshot.record, snapshot.engines.get(engine)
    if not snapshot.apart(engine, record.active.engine) or snapshot.phase_s < CHANGE_S:
        return False
    others = (each for each in record.members if each not in (engine, record.active.engine, *record.deposed))
    stuck = observation is None or (
        observation.unheard_s >= CHANGE_S and observation.state is not None and not observation.state.copying
    )
    return stuck and any(map(snapshot.usable, others))


def _failed(snapshot: Snapshot, active: EngineState, candidate: Process) -> str | None:
    record = snapshot.record
    observation = snapshot.engines.get(candidate.engine)
    if candidate.engine == leaving(record):
        return "it is about to stop"
    if snapshot.restarted(candidate):
        return "it has restarted"
    if observation and not observation.state and observation.down_s >= PAIRING_S:
        return observation.problem
    if _out_of_reach(snapshot, candidate.engine):
        return "its cluster is out of reach"
    if record.phase == "Pairing" and (not active.followed or snapshot.phase_s >= PAIRING_S):
        return "it has fallen behind"
    if record.partner and snapshot.phase_s >= CHANGE_S:
        return f"it did not catch up within {CHANGE_S:g} s"
    return None

"""What `decide` does in the situations that matter most, one step at a time."""

import pytest

from tests.availability.builders import (
    E1,
    E2,
    E3,
    IDENTITY,
    SELF_FENCE_S,
    following,
    guarded,
    observation,
    process,
    record,
    snapshot,
    state,
)
from underway.api import Permit, Process, Wait
from underway.availability import Commit, Send, decide
from underway.clusters.link.messages import Assume, Await
from underway.drivers import CLOSED, Posture, Stamp

ACTIVE = observation(state(E1, guarded(E2)))
PARTNER = observation(state(E2, following(E1)), in_sync_s=10)
FENCED = observation(state(E1, Posture("fenced", followers=(E2,))))
BEHIND = observation(state(E2, following(E1), position=99))
DOWN = observation(None, down_s=60)
FAILING_OVER = record(phase="FailingOver")
ADOPTED = record(phase="Stopped", epoch=3, stamped_epoch=3, active=Process(engine=E1), partner=None)


def closed(engine, run=1, revision=20, steady_s=0.0, **changes):
    return observation(state(engine, CLOSED, run, **changes), revision, steady_s=steady_s)


def outcome(record, first, second, **changes):
    engines = {name: each for name, each in ((E1, first), (E2, second)) if each}
    step = decide(snapshot(record, engines, **changes))
    return step and (type(step), type(step.call) if isinstance(step, Send) else step.reason)


@pytest.mark.parametrize(
    ("active", "partner", "expected"),
    [
        pytest.param(ACTIVE, PARTNER, None, id="healthy"),
        pytest.param(None, PARTNER, (Wait, "ActiveUnknown"), id="silent agent"),
        pytest.param(observation(None), PARTNER, (Wait, "ActiveUnknown"), id="one failed probe"),
        pytest.param(DOWN, PARTNER, (Commit, "FailingOver"), id="active down"),
        pytest.param(closed(E1, run=2), PARTNER, (Commit, "FailingOver"), id="active restarted"),
        pytest.param(DOWN, DOWN, (Wait, "ActiveDown"), id="both down"),
        pytest.param(ACTIVE, closed(E2, run=2), (Commit, "Alone"), id="partner restarted"),
        pytest.param(DOWN, closed(E2, revision=21), (Wait, "RecordBehind"), id="old record"),
        pytest.param(closed(E1), closed(E2, revision=21), (Commit, "Stopped"), id="and nobody serves"),
    ],
)
def test_serving(active, partner, expected):
    assert outcome(record(), active, partner) == expected


@pytest.mark.parametrize(("durability", "expected"), [("available", (Commit, "Alone")), ("strict", None)])
def test_only_available_drops_a_partner_that_is_down(durability, expected):
    unfollowed = observation(state(E1, guarded(E2), followed=False), unfollowed_s=60)
    assert outcome(record(durability=durability), unfollowed, DOWN) == expected


@pytest.mark.parametrize(
    ("old", "successor", "expected"),
    [
        pytest.param(DOWN, PARTNER, (Send, Assume), id="heir still attached"),
        pytest.param(DOWN, closed(E2, steady_s=SELF_FENCE_S), (Wait, "Fencing"), id="within the bound"),
        pytest.param(DOWN, closed(E2, steady_s=60), (Commit, "FailedOver"), id="past the bound"),
        pytest.param(closed(E1, run=2, revision=19), closed(E2), (Commit, "FailedOver"), id="old is closed"),
        pytest.param(DOWN, closed(E2, revision=19, steady_s=60), (Send, Assume), id="stale report"),
        pytest.param(DOWN, None, (Wait, "PartnerUnreachable"), id="no report"),
        pytest.param(ACTIVE, closed(E2, steady_s=60), (Commit, "Reopening"), id="old is back"),
        pytest.param(DOWN, closed(E2, run=2, steady_s=60), (Commit, "Stopped"), id="heir restarted"),
    ],
)
def test_failing_over(old, successor, expected):
    assert outcome(FAILING_OVER, old, successor) == expected


def test_a_restarted_active_is_brought_to_the_revision_while_its_partner_is_awaited():
    """A person may choose an engine only once the old active is seen closed at the present revision."""
    assert outcome(FAILING_OVER, closed(E1, run=2, revision=19), DOWN) == (Send, Assume)
    assert outcome(FAILING_OVER, closed(E1, run=2), DOWN) == (Wait, "PartnerUnreachable")


@pytest.mark.parametrize(("marks", "promoted"), [((7, 5), E2), ((5, 7), E3)])
def test_a_failover_during_a_change_of_partner_promotes_whichever_is_ahead(marks, promoted):
    changing = record(phase="FailingOver", members=(E1, E2, E3), candidate=process(E3))
    promotable = {
        name: observation(state(name, CLOSED), mark=mark, steady_s=60)
        for name, mark in zip((E2, E3), marks, strict=True)
    }
    assert decide(snapshot(changing, {E1: DOWN, **promotable})).record.active == process(promoted)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param(ACTIVE, PARTNER, (Send, Assume), id="not fenced"),
        pytest.param(FENCED, BEHIND, (Send, Await), id="behind"),
        pytest.param(
            FENCED, observation(state(E2, following(E1), history="other")), (Send, Await), id="unrelated"
        ),
        pytest.param(
            FENCED, PARTNER, (Commit, "Switched"), id="caught up, under a record that foresaw no takeover"
        ),
        pytest.param(ACTIVE, DOWN, (Commit, "SwitchoverAborted"), id="target lost"),
        pytest.param(FENCED, closed(E2, run=2), (Commit, "SwitchoverAborted"), id="target restarted"),
        pytest.param(FENCED, DOWN, (Wait, "PartnerUnknown"), id="target lost, and perhaps promoted"),
        pytest.param(
            observation(state(E1, CLOSED, loading=True), down_s=9),
            PARTNER,
            (Wait, "Fencing"),
            id="slow fence",
        ),
        pytest.param(
            closed(E1, run=2, loading=True), PARTNER, (Commit, "FailingOver"), id="crash in the fence"
        ),
        pytest.param(FENCED, None, (Wait, "PartnerUnknown"), id="a new agent has yet to see the target"),
        pytest.param(
            observation(ACTIVE.state, steady_s=9), None, (Commit, "SwitchoverAborted"), id="target unheard"
        ),
    ],
)
def test_switching(old, new, expected):
    assert outcome(record(phase="Switching"), old, new) == expected


@pytest.mark.parametrize("target", [BEHIND, DOWN])
def test_a_stalled_switchover_is_given_up_and_the_old_active_reopens(target):
    engines = {E1: FENCED, E2: target}
    abort = decide(snapshot(record(phase="Switching"), engines, phase_s=60))
    assert abort.reason == "SwitchoverAborted"
    call = decide(snapshot(abort.record, engines)).call
    assert (call.engine, call.revision, call.posture) == (E1, abort.record.revision, guarded(E2))


@pytest.mark.parametrize(
    ("engine", "partner", "expected"),
    [
        pytest.param(E2, PARTNER, (Commit, "Alone"), id="partner is dropped first"),
        pytest.param(E1, PARTNER, (Commit, "Switching"), id="active moves first"),
        pytest.param(E1, BEHIND, (Wait, "NoPartner"), id="active waits for sync"),
    ],
)
def test_permit(engine, partner, expected):
    assert outcome(record(permit=Permit(engine=engine, stage="Requested")), ACTIVE, partner) == expected


@pytest.mark.parametrize(
    ("recorded", "other", "expected"),
    [
        pytest.param(Stamp(IDENTITY, 3), Stamp(IDENTITY, 2), (Commit, "Opened"), id="agreement"),
        pytest.param(Stamp(IDENTITY, 3), Stamp(IDENTITY, 4), (Wait, "ChoiceNeeded"), id="old record"),
        pytest.param(Stamp(IDENTITY, 2), Stamp(IDENTITY, 3), (Wait, "ChoiceNeeded"), id="old volume"),
        pytest.param(None, Stamp(IDENTITY, 3), (Wait, "ChoiceNeeded"), id="blank volume"),
        pytest.param(Stamp("theirs", 3), Stamp(IDENTITY, 3), (Wait, "ChoiceNeeded"), id="foreign volume"),
    ],
)
def test_adoption(recorded, other, expected):
    first = closed(E1, stamp=recorded, blank=recorded is None)
    assert outcome(ADOPTED, first, closed(E2, stamp=other)) == expected


def test_adoption_waits_to_see_every_volume():
    assert outcome(ADOPTED, closed(E1, stamp=Stamp(IDENTITY, 3)), None) == (Wait, "EngineStarting")

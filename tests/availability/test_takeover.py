"""The second half of a switchover, which runs ahead of the record, and what is left if it is given up."""

import pytest

from tests.availability.builders import (
    ADDRESSES,
    E1,
    E2,
    E3,
    SELF_FENCE_S,
    following,
    guarded,
    observation,
    process,
    record,
    snapshot,
    state,
)
from underway.availability import Commit, Send, decide
from underway.availability.requests import choose_active
from underway.availability.timing import PauseProfile
from underway.clusters.link.messages import Admit, Assume, Await, SetRoute
from underway.core import Refused
from underway.drivers import CLOSED, Posture

SWITCHING = record(phase="Switching", switching_at=20)
GIVEN_UP = record(revision=21, switching_at=20)

FENCED = observation(state(E1, Posture("fenced", followers=(E2,))))
FOLLOWING = observation(state(E1, following(E2)), last_fenced=FENCED.state)
CAUGHT_UP = observation(state(E2, following(E1)))
PROMOTED = observation(state(E2, guarded(E1), history="second", followed=False))
SERVING = observation(state(E2, guarded(E1), history="second", position=500))
DOWN = observation(None, down_s=60)


def step(record, old, new, **changes):
    return decide(snapshot(record, {name: each for name, each in ((E1, old), (E2, new)) if each}, **changes))


def test_clients_are_let_go_before_anything_is_recorded():
    calls = [
        step(SWITCHING, *pair).call
        for pair in ((FENCED, CAUGHT_UP), (FENCED, PROMOTED), (FOLLOWING, PROMOTED), (FOLLOWING, SERVING))
    ]
    assert calls[:3] == [
        Assume(E2, 20, process(E2).incarnation, guarded(E1)),
        Assume(E1, 20, process(E1).incarnation, following(E2)),
        Await(E2),
    ]
    assert (calls[3].address, calls[3].revision) == (ADDRESSES[E2], 21)

    done = step(SWITCHING, FOLLOWING, SERVING, routed=ADDRESSES[E2]).record
    assert (done.phase, done.epoch, done.active, done.switching_at) == ("Serving", 2, process(E2), 0)
    assert (done.move.history, done.move.old_position, done.move.new_position) == ("first", 100, 100)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        pytest.param(DOWN, PROMOTED, {}, id="the old active is lost"),
        pytest.param(None, SERVING, {}, id="or unheard"),
        pytest.param(FOLLOWING, DOWN, {}, id="the new one is lost, and may have taken writes"),
        pytest.param(FOLLOWING, observation(PROMOTED.state, unfollowed_s=1), {}, id="the two do not link"),
        pytest.param(FENCED, PROMOTED, {"phase_s": 5}, id="time is up"),
        pytest.param(FENCED, PROMOTED, {"stopping": True}, id="a teardown begins"),
    ],
)
def test_once_it_is_seen_to_have_begun_trouble_only_has_it_recorded_sooner(old, new, changes):
    assert step(SWITCHING, old, new, **changes).reason == "Switched"


def test_a_report_from_before_the_switchover_is_no_sign_of_it():
    assert step(SWITCHING, FENCED, observation(PROMOTED.state, revision=19)).call == Admit(E2, 20)


@pytest.mark.parametrize("phase", ["Serving", "FailingOver"])
def test_the_old_active_is_looked_at_before_it_is_reopened(phase):
    given_up = record(phase=phase, revision=21, switching_at=20)
    assert step(given_up, FENCED, CAUGHT_UP).call == Admit(E1, 21, prepare=False)
    assert step(given_up, observation(FOLLOWING.state, 21), DOWN).record.active == process(E2)


def test_it_is_reopened_if_it_never_followed_whatever_became_of_its_partner():
    call = step(GIVEN_UP, observation(FENCED.state, 21), PROMOTED).call
    assert (call.engine, call.posture) == (E1, guarded(E2))


def test_a_partner_that_may_have_been_promoted_is_not_kept_as_an_successor_beside_its_relief():
    strict = record(revision=21, switching_at=20, durability="strict", members=(E1, E2, E3))
    engines = {
        E1: observation(state(E1, guarded(E2), followed=False), 21, unfollowed_s=60),
        E2: DOWN,
        E3: observation(state(E3, following(E2), linked=False), 21),
    }
    assert decide(snapshot(strict, engines)).record.partner is None


def test_a_person_must_wait_until_a_partner_that_may_be_open_has_fenced_itself():
    failing = record(phase="FailingOver", revision=21, switching_at=20)

    def choose(closed_s):
        engines = {E1: observation(state(E1, CLOSED, run=2), 21, steady_s=closed_s), E2: DOWN}
        return choose_active(snapshot(failing, engines), E1, accept_loss=True)

    with pytest.raises(Refused, match="try again"):
        choose(SELF_FENCE_S)
    assert choose(SELF_FENCE_S + 1).record.active.engine == E1


def test_the_profile_of_a_pause_adds_up():
    def routing(address):
        return Send(SetRoute("s1", "set", 20, 6379, address))

    profile = PauseProfile()
    steps = [
        (Send(Admit(E1, 20)), 0.0, 0.5),
        (routing(None), 1.0, 1.002),
        (Send(Await(E2, 100)), 1.002, 1.003),
        (Send(Await(E2, 100)), 1.003, 1.005),
        (Commit(SWITCHING, "", ""), 1.006, 1.016),
        (routing("there"), 1.016, 1.02),
        (routing("there"), 2.0, 2.1),
    ]
    assert list(filter(None, (profile.note(*each) for each in steps))) == [
        "clients were held for 20.0 ms: hold 2.0, catch up 3.0, record 10.0, release 4.0, waiting 1.0"
    ]


@pytest.mark.parametrize(
    ("phase", "draining"), [("Switching", True), ("Stopping", True), ("FailingOver", False)]
)
def test_planned_work_closes_no_session_of_an_active_that_may_still_apply_its_command(phase, draining):
    old = observation(state(E1, guarded(E2))) if draining else DOWN
    hold = step(record(phase=phase), old, CAUGHT_UP, routed=ADDRESSES[E1]).call
    assert (hold.address, hold.draining) == (None, draining)

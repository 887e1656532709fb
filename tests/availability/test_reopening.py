"""Which copy is opened once every engine has stopped, and when a person is asked instead."""

import pytest
from msgspec.structs import replace

from tests.availability.builders import (
    E1,
    E2,
    E3,
    FROM_THE_HUB,
    guarded,
    heard,
    observation,
    record,
    snapshot,
    state,
)
from underway.availability import Commit, decide
from underway.availability.requests import choose_active
from underway.availability.timeline import Timeline
from underway.clusters.link.messages import Exits
from underway.core import Refused
from underway.drivers import CLOSED

BOTH_STOPPED = record(phase="Stopped", partner=None, deposed=(E2,), rivals=(E2,))
ALONE = record(phase="Stopped", partner=None)
EXITING = observation(None, halted=True, exits=Exits(3, "Error", "Bad file format"))


def back(engine, progress=None, **changes):
    return observation(state(engine, CLOSED, run=2, progress=progress, **{"history": engine} | changes))


def outcome(record, first, second, **changes):
    engines = {name: each for name, each in ((E1, first), (E2, second)) if each}
    step = decide(snapshot(record, engines, **changes))
    return step.record.active.engine if isinstance(step, Commit) else step.reason


@pytest.mark.parametrize(
    ("stopped", "first", "second", "expected"),
    [
        pytest.param(BOTH_STOPPED, back(E1, 50), back(E2, 50), E1, id="alike"),
        pytest.param(BOTH_STOPPED, back(E1, 51), back(E2, 50), E1, id="the partner is short"),
        pytest.param(BOTH_STOPPED, back(E1, 2), back(E2, 50), E2, id="the active is short"),
        pytest.param(
            BOTH_STOPPED, back(E1, history="h", position=2), back(E2, history="h"), E2, id="by position"
        ),
        pytest.param(BOTH_STOPPED, back(E1, 0), back(E2, 50), E2, id="cut back to before the first count"),
        pytest.param(replace(BOTH_STOPPED, stored=9), back(E1), back(E2, 50), E1, id="an agent tells none"),
        pytest.param(
            BOTH_STOPPED, back(E1, 2), observation(None), "EngineStarting", id="the partner is not back"
        ),
        pytest.param(BOTH_STOPPED, back(E1, 9), back(E2, 5, replaying=True), "EngineStarting", id="replay"),
        pytest.param(BOTH_STOPPED, back(E1, 9), EXITING, "ChoiceNeeded", id="the partner is damaged"),
        pytest.param(BOTH_STOPPED, EXITING, back(E2, 9), "ChoiceNeeded", id="the active is damaged"),
        pytest.param(replace(BOTH_STOPPED, stored=40), back(E1, 2), back(E2, 9), "ChoiceNeeded", id="both"),
        pytest.param(replace(ALONE, stored=40), back(E1, 40), None, E1, id="alone and whole"),
        pytest.param(replace(ALONE, stored=40), back(E1, 39), None, "ChoiceNeeded", id="a restored snapshot"),
        pytest.param(ALONE, back(E1, 2), back(E2, 50), "ChoiceNeeded", id="behind a former partner"),
        pytest.param(replace(ALONE, deposed=(E2,)), back(E1, 2), back(E2, 50), E1, id="behind a deposed one"),
    ],
)
def test_the_latest_copy_is_opened_or_a_person_is_asked(stopped, first, second, expected):
    assert outcome(stopped, first, second) == expected


def test_the_short_copy_is_set_aside_in_a_new_epoch():
    opened = decide(snapshot(BOTH_STOPPED, {E1: back(E1, 2), E2: back(E2, 50)})).record
    assert (opened.epoch, opened.deposed, opened.rivals) == (2, (E1,), ())


def test_a_partner_that_stays_away_leaves_it_to_a_person():
    wait = decide(snapshot(BOTH_STOPPED, {E1: back(E1, 2)}, phase_s=30))
    assert (wait.reason, wait.next) == ("ChoiceNeeded", f"underway failover s1 --to {E1}")


def test_what_the_active_had_stored_goes_into_the_record_even_after_a_gap_in_the_reports():
    timeline, alone = Timeline(), record(partner=None)
    timeline.observations(alone, {E1: heard(E1, state(E1, guarded(), stored=40), at=0)}, now=0)
    timeline.observations(alone, {}, now=60)
    engines = timeline.observations(alone, {E1: heard(E1, state(E1, CLOSED, run=2), at=61)}, now=61)
    assert decide(snapshot(alone, engines, stored=timeline.stored(alone))).record.stored == 40


def test_an_engine_that_is_held_stopped_is_fenced_and_one_out_of_reach_is_not():
    chosen = choose_active(snapshot(BOTH_STOPPED, {E1: EXITING, E2: back(E2, 9)}), None, accept_loss=True)
    assert (chosen.record.active.engine, chosen.record.deposed) == (E2, (E1,))
    with pytest.raises(Refused, match=r"may still be taking writes.*its volume stays"):
        choose_active(
            snapshot(BOTH_STOPPED, {E1: observation(None), E2: back(E2, 9)}), None, accept_loss=True
        )


@pytest.mark.parametrize(
    ("second", "changes", "expected"),
    [
        pytest.param(None, {"phase_s": 10**6}, "SiteUnheard", id="however long it is silent"),
        pytest.param(observation(None), {}, E1, id="its agent says that the engine is down"),
        pytest.param(observation(None, revision=10**12), {}, "RecordBehind", id="and that it was forced"),
        pytest.param(
            observation(None), {"strangers": ("c9",)}, "SiteUnheard", id="a cluster of a later record"
        ),
    ],
)
def test_a_restarted_active_needs_word_from_the_other_site(second, changes, expected):
    assert outcome(replace(ALONE, homes=FROM_THE_HUB[:2]), back(E1), second, **changes) == expected


def test_a_person_stands_in_for_that_word():
    silent = snapshot(replace(ALONE, homes=FROM_THE_HUB[:2]), {E1: back(E1)})
    assert choose_active(silent, E1, accept_loss=True).record.phase == "Serving"

    three = record(phase="FailingOver", members=(E1, E2, E3), homes=FROM_THE_HUB[:3])
    returned = snapshot(three, {E2: observation(state(E2, CLOSED), steady_s=60)}, witnessed=False)
    assert decide(returned).next == f"underway failover s1 --to {E2}"
    assert "fenced itself" in choose_active(returned, E2, accept_loss=True).record.move.proof
    assert choose_active(returned, E2, accept_loss=False, site_down=True).record.active.engine == E2


def test_a_pod_that_kubernetes_has_replaced_is_a_fence_only_by_a_persons_word():
    replaced = snapshot(ALONE, {E1: observation(None, halted=True), E2: back(E2, 9)}, phase_s=30)
    assert "make sure that the machine is off" in decide(replaced).message
    with pytest.raises(Refused, match="make sure that the machine is off"):
        choose_active(replaced, E2, accept_loss=False)


def test_a_forced_engine_that_cannot_start_is_no_dead_end():
    forced = observation(None, revision=10**12, halted=True, exits=EXITING.exits)
    stopped = decide(snapshot(record(), {E1: back(E1, 9), E2: forced})).record
    engines = {E1: observation(back(E1, 9).state, stopped.revision), E2: forced}
    assert decide(snapshot(stopped, engines)).reason == "ChoiceNeeded"

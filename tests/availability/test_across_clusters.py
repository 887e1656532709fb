"""What `decide` and a person's requests do where engines are in different clusters."""

import pytest

from tests.availability.builders import (
    APART,
    E1,
    E2,
    E3,
    IDENTITY,
    following,
    guarded,
    observation,
    process,
    record,
    snapshot,
    state,
)
from underway.api import EPOCHS_PER_GENERATION, REVISIONS_PER_GENERATION, Home
from underway.availability import decide
from underway.availability.requests import choose_active
from underway.core import Refused
from underway.drivers import CLOSED, Posture, Stamp

ALONE = Posture("open")
FORCED, FORCED_STAMP = REVISIONS_PER_GENERATION, Stamp(IDENTITY, EPOCHS_PER_GENERATION)


def step(engines, **changes):
    return decide(snapshot(record(**{"homes": APART} | changes), engines))


def partner(unheard_s, **changes):
    return observation(state(E2, following(E1), **changes), unheard_s=unheard_s)


@pytest.mark.parametrize(
    ("seen", "changes", "expected"),
    [
        pytest.param(partner(0), {}, "ActiveUnknown", id="only the agent is silent"),
        pytest.param(partner(1), {}, "ActiveUnknown", id="the link has only just gone"),
        pytest.param(partner(2), {}, "FailingOver", id="cut off"),
        pytest.param(partner(60), {"homes": ()}, "ActiveUnknown", id="one cluster"),
        pytest.param(partner(60), {"partner": None}, "ActiveUnknown", id="alone"),
        pytest.param(partner(60), {"phase": "Switching"}, "ActiveUnknown", id="fenced, and so quiet"),
        pytest.param(
            partner(60, linked=False), {"phase": "Switching"}, "FailingOver", id="fenced and cut off"
        ),
        pytest.param(partner(60, run=2), {}, "ActiveUnknown", id="the partner has restarted"),
    ],
)
def test_a_silent_active_is_replaced_only_on_its_partner_s_word(seen, changes, expected):
    assert step({E2: seen}, **changes).reason == expected


def test_a_former_active_that_is_still_fenced_takes_over_again():
    assert step({E2: observation(state(E2, Posture("fenced")), unheard_s=2)}).reason == "FailingOver"


def test_a_candidate_that_is_out_of_reach_makes_way_for_one_that_is_not():
    homes = tuple(Home(engine=name, cluster=where) for name, where in ((E1, "a"), (E2, "b"), (E3, "a")))
    joining = record(homes=homes, members=(E1, E2, E3), phase="Joining", partner=None, candidate=process(E2))
    engines = {
        E1: observation(state(E1, Posture("open", followers=(E2,)))),
        E2: partner(60, linked=False),
        E3: observation(state(E3, CLOSED)),
    }
    after = decide(snapshot(joining, engines, phase_s=60)).record
    idle = {
        each: observation(state(each, ALONE if each == E1 else CLOSED), after.revision) for each in engines
    }
    assert decide(snapshot(after, idle)).record.candidate.engine == E3
    del engines[E3]
    assert decide(snapshot(joining, engines, phase_s=60)).reason == "CatchingUp"


def test_a_follower_is_given_the_address_that_works_in_its_own_cluster():
    engines = {E1: observation(state(E1, guarded(E2))), E2: observation(state(E2, CLOSED))}
    call = decide(snapshot(record(homes=APART), engines, detours={E2: {E1: "detour:1"}})).call
    assert (call.engine, call.posture.source) == (E2, "detour:1")


@pytest.mark.parametrize(("in_sync_s", "candidate"), [(1, None), (60, E3)])
def test_a_standby_in_another_cluster_relieves_a_partner_beside_the_active(in_sync_s, candidate):
    homes = tuple(Home(engine=name, cluster=where) for name, where in ((E1, "a"), (E2, "a"), (E3, "b")))
    engines = {
        E1: observation(state(E1, guarded(E2))),
        E2: observation(state(E2, following(E1, E3)), in_sync_s=60),
        E3: observation(state(E3, following(E2)), in_sync_s=in_sync_s),
    }
    found = step(engines, homes=homes, members=(E1, E2, E3))
    assert (found and found.record.candidate.engine) == candidate


def test_a_restored_hub_catches_up_with_the_engine_that_takes_writes():
    later = Stamp(IDENTITY, 4)
    engines = {
        E1: observation(state(E1, following(E2), stamp=later), 50),
        E2: observation(state(E2, guarded(E1), stamp=later), 50),
    }
    adopted = step(engines)
    after = adopted.record
    assert (adopted.over, after.revision, after.epoch, after.active.engine) == (20, 51, 4, E2)
    assert (after.partner, after.deposed, after.diverged) == (None, (), ())


@pytest.mark.parametrize(
    "second",
    [
        pytest.param(
            observation(state(E2, guarded(E1), followed=False, stamp=Stamp(IDENTITY, 4)), 50),
            id="fenced itself",
        ),
        pytest.param(observation(state(E2, ALONE, stamp=Stamp("theirs", 4)), 50), id="another data set"),
        pytest.param(observation(None, FORCED), id="forced, and down"),
        pytest.param(observation(state(E2, ALONE), FORCED), id="forced, and not yet stamped"),
    ],
)
def test_without_a_writer_of_the_latest_epoch_nothing_changes(second):
    first = state(E1, ALONE if second.revision == FORCED else CLOSED)
    assert step({E1: observation(first), E2: second}).reason == "RecordBehind"


def test_a_forced_active_outranks_every_epoch_and_the_old_one_waits_for_a_reseed():
    old = state(E1, ALONE, stamp=Stamp(IDENTITY, 900), history="its own")
    new = state(E2, ALONE, stamp=FORCED_STAMP)
    after = step(
        {E1: observation(old, 5000), E2: observation(new, FORCED)}, revision=5000, epoch=900, partner=None
    ).record
    assert (after.active.engine, after.epoch, after.diverged) == (E2, EPOCHS_PER_GENERATION, (E1,))

    def then(first, revision=after.revision):
        return decide(
            snapshot(after, {E1: observation(first, revision), E2: observation(new, after.revision)})
        )

    assert then(old, 5000).call.posture == CLOSED
    assert then(state(E1, CLOSED, history="its own")) is None
    readmitted = then(state(E1, CLOSED, 2, stamp=None, blank=True)).record
    assert (readmitted.deposed, readmitted.diverged) == ((), ())


def test_only_a_person_s_word_replaces_a_lone_active_in_a_silent_site():
    now = snapshot(record(homes=APART, partner=None), {E2: observation(state(E2, CLOSED))})
    with pytest.raises(Refused, match="add --old-site-is-down"):
        choose_active(now, None, accept_loss=True)
    after = choose_active(now, None, accept_loss=False, site_down=True).record
    assert (after.active.engine, after.epoch, after.diverged) == (E2, 2, (E1,))
    with pytest.raises(Refused, match="is serving"):
        choose_active(
            snapshot(now.record, {E1: observation(state(E1, ALONE)), **now.engines}),
            None,
            True,
            site_down=True,
        )


def test_a_restored_hub_asks_a_person_where_the_active_has_restarted():
    restarted = state(E1, CLOSED, run=2)
    after = step(
        {E1: observation(restarted, 50), E2: observation(state(E2, following(E1), linked=False), 50)}
    ).record
    closed = {E1: observation(restarted, 51), E2: observation(state(E2, CLOSED), 51)}
    assert decide(snapshot(after, closed)).reason == "ChoiceNeeded"


def test_a_restored_hub_leaves_standbys_alone_that_follow_an_engine_it_does_not_know():
    assert (
        step({each: observation(state(each, following(E3)), 50) for each in (E1, E2)}).reason
        == "RecordBehind"
    )


def test_a_person_may_choose_the_partner_where_the_candidate_was_lost_with_the_active():
    pairing = record(homes=APART, members=(E1, E2, E3), phase="Pairing", candidate=process(E3))
    now = snapshot(pairing, {E2: observation(state(E2, CLOSED))})
    assert choose_active(now, E2, accept_loss=False, site_down=True).record.active.engine == E2

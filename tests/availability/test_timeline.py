"""How reports become durations."""

import pytest

from tests.availability.builders import E1, E2, following, guarded, heard, record, state
from underway.availability import SETTLE_S
from underway.availability.timeline import Timeline
from underway.drivers import CLOSED


def watch(timeline, at, standby, revision=20, **active):
    engines = {E1: heard(E1, state(E1, guarded(E2), **active), at), E2: heard(E2, standby, at, revision)}
    return timeline.observations(record(), engines, at)[E2]


@pytest.mark.parametrize(("at", "age_s", "seen"), [(9, 1, True), (6, 0, False), (10, 4, False)])
def test_an_old_report_is_no_report(at, age_s, seen):
    engines = {E2: heard(E2, state(E2, CLOSED), at, age_s=age_s)}
    assert (E2 in Timeline().observations(record(), engines, 10)) == seen


def test_durations_end_at_the_last_report():
    timeline, engines = Timeline(), {E1: heard(E1, None, 0), E2: heard(E2, state(E2, CLOSED), 0)}
    timeline.observations(record(), engines, 0)
    later = timeline.observations(record(), engines, 2)
    assert (later[E1].down_s, later[E2].steady_s) == (0, 0)


def test_a_new_revision_resets_the_mark_and_the_steadiness():
    timeline = Timeline()
    reports = [(20, 5), (20, 6), (21, 7)]
    observations = [
        watch(timeline, at, state(E2, CLOSED, position=position), revision)
        for at, (revision, position) in enumerate(reports)
    ]
    assert [(each.mark, each.steady_s) for each in observations] == [(5, 0), (5, 1), (7, 0)]


@pytest.mark.parametrize(("growth", "expected"), [(0, 9), (1, None)], ids=["idle", "left behind"])
def test_a_standby_that_does_not_move_is_in_sync_only_with_an_idle_active(growth, expected):
    timeline = Timeline()
    observations = [
        watch(timeline, at, state(E2, following(E1)), position=100 + growth * at) for at in range(10)
    ]
    assert observations[-1].in_sync_s == expected


@pytest.mark.parametrize("durable", [False, True])
def test_a_standby_in_a_loop_of_full_copies_never_settles(durable):
    timeline, observations = Timeline(), []
    for at in range(20):
        standby = state(E2, following(E1), linked=at % 4 >= 2, durable=durable)
        observations.append(watch(timeline, at, standby, copies_served=at // 4))
    spells = [each.in_sync_s for each in observations if each.in_sync_s is not None]
    assert bool(spells) == durable
    assert all(spell < SETTLE_S for spell in spells)
    assert observations[-1].full_copies == 4


def test_an_active_is_in_no_loop_for_the_copies_that_it_serves():
    timeline = Timeline()
    for at in range(5):
        active = heard(E1, state(E1, guarded(E2), copies_served=at), at)
        assert timeline.observations(record(), {E1: active}, at)[E1].full_copies == 0


def test_a_standby_that_was_promoted_in_vain_hears_nobody():
    timeline, promoted = Timeline(), state(E2, guarded(E1), followed=False)
    assert [watch(timeline, at, promoted).unheard_s for at in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(("replaying", "expected"), [(True, 0), (False, 2)])
def test_an_active_is_not_left_unfollowed_while_it_is_still_being_promoted(replaying, expected):
    timeline, active = Timeline(), state(E1, guarded(E2), followed=False, replaying=replaying)
    observations = [timeline.observations(record(), {E1: heard(E1, active, at)}, at)[E1] for at in range(3)]
    assert observations[-1].unfollowed_s == expected

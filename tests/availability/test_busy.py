"""An engine that is there but silent is waited for, and a suspicion that is withdrawn does no harm."""

import pytest
from msgspec.structs import replace

from tests.availability.builders import (
    E1,
    E2,
    following,
    guarded,
    heard,
    observation,
    record,
    snapshot,
    state,
)
from underway.availability import decide
from underway.availability.timeline import Timeline

PARTNER = observation(state(E2, following(E1)), in_sync_s=10)


@pytest.mark.parametrize(
    ("busy_s", "age_s", "patience_s", "expected"),
    [
        (1.3, 0, 5, "EngineBusy"),
        (4.9, 2, 5, "EngineBusy"),
        (5.0, 0.4, 5, "EngineBusy"),
        (5.0, 0.5, 5, "FailingOver"),
        (6.0, 0, 5, "FailingOver"),
        (50.0, 0, 60, "EngineBusy"),
        (None, 0, 60, "FailingOver"),
    ],
)
def test_only_an_engine_that_is_there_gets_the_patience(busy_s, age_s, patience_s, expected):
    engines = {E1: observation(None, down_s=60, busy_s=busy_s, age_s=age_s), E2: PARTNER}
    assert decide(snapshot(record(), engines, unresponsive_s=patience_s)).reason == expected


@pytest.mark.parametrize(("answering_s", "dropped"), [(1.2, False), (3.0, True)])
def test_the_partner_is_not_blamed_for_acknowledgements_that_a_busy_active_has_not_read(answering_s, dropped):
    active = observation(state(E1, guarded(E2), followed=False), unfollowed_s=1.2, answering_s=answering_s)
    assert bool(decide(snapshot(record(), {E1: active, E2: PARTNER}))) == dropped


def test_the_partner_stays_in_sync_and_so_keeps_its_readers():
    timeline, silent = Timeline(), heard(E1, None, at=2)
    busy = replace(silent.report, probe=replace(silent.report.probe, busy_s=1.0))
    for at, active in (0, heard(E1, state(E1, guarded(E2)), 0)), (2, type(silent)(busy, "hub", 2)):
        observations = timeline.observations(
            record(), {E1: active, E2: heard(E2, state(E2, following(E1)), at)}, at
        )
    assert observations[E2].in_sync_s == 2

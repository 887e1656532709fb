"""What a person may ask, and what is refused."""

import pytest

from tests.availability.builders import (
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
from underway.api import Permit
from underway.availability import ask_switchover
from underway.availability.requests import choose_active
from underway.core import Refused, Unavailable
from underway.drivers import CLOSED, Stamp

PAIR = {E1: observation(state(E1, guarded(E2))), E2: observation(state(E2, following(E1)), in_sync_s=10)}
STOPPED = record(phase="Stopped", partner=None)
SHUT = {E1: observation(state(E1, CLOSED)), E2: observation(state(E2, CLOSED, stamp=Stamp(IDENTITY, 4)))}


def test_a_switchover_goes_to_the_partner_by_default():
    assert ask_switchover(snapshot(record(), PAIR), None).record.handover == E2


@pytest.mark.parametrize(
    ("changes", "observations", "target", "error"),
    [
        pytest.param({}, {}, E1, Refused, id="the active"),
        pytest.param({}, {}, E3, Refused, id="no member"),
        pytest.param({"partner": None}, {}, E2, Refused, id="alone"),
        pytest.param({"handover": E2}, {}, E2, Refused, id="under way"),
        pytest.param({"permit": Permit(engine=E2, stage="Requested")}, {}, E2, Refused, id="permit"),
        pytest.param({}, {E2: observation(state(E2, following(E1)))}, E2, Refused, id="not in sync"),
        pytest.param({}, {E1: observation(None)}, E2, Unavailable, id="active down"),
    ],
)
def test_a_switchover_is_refused(changes, observations, target, error):
    with pytest.raises(error):
        ask_switchover(snapshot(record(**changes), PAIR | observations), target)


def test_a_chosen_engine_opens_alone_above_every_epoch_on_the_volumes():
    chosen = choose_active(snapshot(STOPPED, SHUT), E1, accept_loss=True).record
    assert (chosen.phase, chosen.active, chosen.partner, chosen.epoch) == ("Serving", process(E1), None, 5)


@pytest.mark.parametrize(
    ("present", "engines", "accept_loss"),
    [
        pytest.param(STOPPED, SHUT, False, id="loss not accepted"),
        pytest.param(record(), PAIR, True, id="still serving"),
        pytest.param(STOPPED, SHUT | {E1: observation(None)}, True, id="old active unseen"),
        pytest.param(
            STOPPED, SHUT | {E1: observation(state(E1, CLOSED), revision=19)}, True, id="stale report"
        ),
        pytest.param(STOPPED, SHUT | {E2: observation(None)}, True, id="target down"),
    ],
)
def test_a_choice_is_refused(present, engines, accept_loss):
    with pytest.raises(Refused):
        choose_active(snapshot(present, engines), E2, accept_loss)

"""Which port of its source a follower is given."""

import pytest

from tests.availability.builders import APART, E1, E2, observation, record, snapshot, state
from underway.availability.protocol.postures import posture_of
from underway.drivers import Posture


@pytest.mark.parametrize(
    ("homes", "tls", "present", "wanted"),
    [
        ((), {E1: True, E2: True}, "near:6379", "near:6380"),
        ((), {E1: False, E2: True}, "near:6380", "near:6379"),
        ((), {E1: True, E2: False}, "near:6380", "near:6379"),
        (APART, {E1: True, E2: True}, "detour:6379", "detour:6380"),
        (APART, {E1: False, E2: True}, "detour:6380", "detour:6379"),
        (APART, {E2: True}, "detour:6379", "detour:6379"),
        (APART, {E2: True}, "detour:6380", "detour:6380"),
        (APART, {E2: True}, "another:6379", "detour:6380"),
    ],
)
def test_it_is_that_for_tls_if_both_have_a_certificate_and_silence_changes_nothing(
    homes, tls, present, wanted
):
    follower = state(E2, Posture("following", present))
    places = {"addresses": {E1: "near:6379"}, "detours": {E2: {E1: "detour:6379"}}}
    now = snapshot(record(homes=homes), {E2: observation(follower)}, tls=tls, **places)
    assert posture_of(now, E2, follower).source == wanted

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, gist, permit, rollout
from underway.api import Order
from underway.masters.topology import next_step

RESTART = Order(id="1", engine=E2, action="Restart", why="it hangs", by_person=False)


@pytest.mark.parametrize(
    ("images", "changes", "expected"),
    [
        (["old", "old"], {}, "Paused"),
        (["old", "new"], {}, "Paused"),
        (["new", "new"], {}, None),
        (["old", "old"], {"record": permit(E2, "Requested")}, "PermitReturned"),
        (["old", "old"], {"record": permit(E2, "Granted")}, "Rejoining"),
        (["old", "new"], {"observations": {E2: DOWN}}, "EngineDown"),
        (["new", "old"], {"observations": {E2: DOWN}}, "Paused"),
        (["old", "old"], {"orders": (RESTART,)}, ("PermitRequested", E2)),
        (["old", "old"], {"reports": {E1: {"cordoned": True}}}, "SwitchoverRequested"),
        (["new", "new"], {"reports": {E2: {"pending_template": "t"}}, "approved": {"t"}}, "Paused"),
    ],
)
def test_a_pause_holds_up_updates_and_nothing_else(images, changes, expected):
    assert gist(next_step(rollout(images, paused=True, **changes))) == expected


def test_with_no_engine_left_a_pause_does_not_keep_it_from_being_made():
    step = next_step(rollout([None], paused=True, observations={E1: None}, record=permit(E1, "Granted")))
    assert (step.call.engine, step.call.spec.image) == (E1, "new")


def test_an_engine_that_is_recovered_in_a_pause_keeps_its_image():
    step = next_step(rollout(["old", "old"], paused=True, orders=(RESTART,), record=permit(E2, "Granted")))
    assert (step.call.spec.image, step.call.spec.order) == ("old", RESTART)


@pytest.mark.parametrize(
    ("images", "changes", "expected"),
    [
        (["old", "old"], {}, ("PermitRequested", E2)),
        (["old", "new"], {}, "AwaitingApproval"),
        (["old"], {}, "AwaitingApproval"),
        (["old", "new"], {"approved": {"generation-4"}}, "AwaitingApproval"),
        (["old", "new"], {"approved": {"generation-5"}}, ("PermitRequested", E1)),
        (["old", "new"], {"reports": {E1: {"marked": True}}}, ("PermitRequested", E1)),
        (["old", "new"], {"reports": {E1: {"cordoned": True}}}, "SwitchoverRequested"),
        (["new", "new"], {}, None),
    ],
)
def test_only_the_update_of_the_active_waits_for_approval(images, changes, expected):
    given = rollout(images, generation=5, **changes)
    asking = dataclasses.replace(given, spec=replace(given.spec, approve_switchover=True))
    assert gist(next_step(asking)) == expected

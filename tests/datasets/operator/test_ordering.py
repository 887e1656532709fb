"""What the rollout does while the engines hold data that the wanted image is too old for."""

import pytest

from tests.datasets.operator.world import World, from_file
from tests.masters.topology.situations import DOWN, E1, E2, gist, rollout
from underway.api import Order
from underway.masters.topology import next_step
from underway.masters.topology.datasets import OUTAGE_S, engines_of, held_for_data

NEWER = ["e:2", "e:2"]


def rolled_back(data_is_back=False):
    world = World(image="e:2", images={E1: "e:2", E2: "e:2"}).load(from_file("2", min_engine_version="2"))
    world.image = "e:1"
    return world.load(from_file("1")) if data_is_back else world.want(from_file("1"))


def step(world, images, unwritable_s=0, **situation):
    return next_step(
        held_for_data(rollout(images, want=world.image, **situation), world.subdomain(), unwritable_s)
    )


def test_the_data_goes_back_first():
    assert step(rolled_back(), NEWER) is None
    assert step(rolled_back(), ["e:2", "e:3"]) is None
    assert gist(step(rolled_back(data_is_back=True), NEWER)) == ("PermitRequested", E2)


def test_a_spec_that_no_order_satisfies_stops_nothing_and_still_installs():
    world = World(image="e:3").want(from_file("1", min_engine_version="4"))
    assert step(world, NEWER) is None
    assert gist(step(world, [None])) == ("PutEngine", E1)


@pytest.mark.parametrize(
    ("images", "situation", "expected"),
    [
        (["e:2", None], {}, ("PutEngine", E2)),
        (NEWER, {"engines": 3}, "EngineAdded"),
        (NEWER, {"reports": {E1: {"cordoned": True}}}, "SwitchoverRequested"),
        (["e:2", "e:3"], {"reports": {E1: {"cordoned": True}}}, "SwitchoverRequested"),
        (
            ["e:2", "e:3"],
            {
                "observations": {E2: DOWN},
                "orders": (Order(id="1", engine=E2, action="Restart", why="it hangs", by_person=False),),
            },
            ("PermitRequested", E2),
        ),
    ],
)
def test_other_work_goes_on_and_on_the_image_that_suits_the_data(images, situation, expected):
    found = step(rolled_back(), images, **situation)
    assert gist(found) == expected
    assert not hasattr(found, "call") or found.call.spec.image == "e:2"


def test_a_rollback_that_the_engines_cannot_make_moves_no_data_either():
    world = World(image="valkey:8.0").want(from_file("1", min_engine_version="9"))
    late = {"record": {"data_format": 80}}
    assert gist(step(world, ["valkey:9.1"] * 2, **late)) == "OtherFormat"
    assert "is refused" in engines_of(rollout(["valkey:9.1"] * 2, want=world.image, **late)).objection


def test_an_outage_is_not_kept_from_its_cure():
    observations = dict.fromkeys((E1, E2), DOWN | {"down_s": 60.0})
    assert gist(step(rolled_back(), NEWER, OUTAGE_S - 1, observations=observations)) == "EngineDown"
    assert gist(step(rolled_back(), NEWER, OUTAGE_S, observations=observations)) == ("PermitRequested", E2)

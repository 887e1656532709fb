"""Planned work does not make an upgrade final without the approval."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, gist, permit, rollout
from underway.api import Permit
from underway.availability.protocol.permit import clear_the_way
from underway.core import Refused
from underway.masters.topology import next_step
from underway.masters.topology.drains import TURN_S, drain_finding
from underway.masters.topology.steering import prepare_switchover

OLD, NEW = "redis:7.2", "redis:8.0"
APPROVED = frozenset({NEW})
CORDONED = {"cordoned": True}
MARKED = {"cordoned": True, "marked": True}
ENDING = {"ending": True, "phase": "WaitingForPods"}


def upgrading(images=(OLD, NEW), want=NEW, record=None, **rest):
    return rollout(images, want=want, record={"data_format": 11} | (record or {}), **rest)


CASES = {
    "a cordon moves nothing": (upgrading(reports={E1: CORDONED}), "OneWayDoor"),
    "nor in a pause": (upgrading(reports={E1: CORDONED}, paused=True), "Paused"),
    "but to a standby that is not upgraded yet": (
        upgrading([OLD, OLD], reports={E1: CORDONED}, paused=True),
        "SwitchoverRequested",
    ),
    "or once it is approved": (
        upgrading(reports={E1: CORDONED}, paused=True, approved=APPROVED),
        "SwitchoverRequested",
    ),
    "the standby may be drained": (upgrading(reports={E2: CORDONED}), "PermitOffered"),
    "a release waits": (upgrading(reports={E1: MARKED}), "OneWayDoor"),
    "an only engine whose pod ends keeps its image": (
        upgrading([OLD], reports={E1: ENDING}, record=permit(E1, "Granted")),
        "EngineStarting",
    ),
    "unless that is approved": (
        upgrading([OLD], reports={E1: ENDING}, record=permit(E1, "Granted"), approved=APPROVED),
        ("PutEngine", E1),
    ),
    "nor does it get the image as a cure, while its pod is slow to start": (
        upgrading([OLD], observations={E1: DOWN | {"down_s": 60}}),
        "OneWayDoor",
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_next_step(given, expected):
    assert gist(next_step(given)) == expected


def test_a_standby_whose_tag_has_moved_to_a_later_format_asks_for_the_approval():
    given = upgrading(["redis:latest"] * 2, want="redis:latest")
    observations = {
        engine: dataclasses.replace(observation, state=replace(observation.state, data_format=told))
        for (engine, observation), told in zip(given.snapshot.engines.items(), (11, 12), strict=True)
    }
    given = dataclasses.replace(given, snapshot=dataclasses.replace(given.snapshot, engines=observations))
    assert gist(next_step(given)) == "OneWayDoor"
    assert next_step(dataclasses.replace(given, approved=frozenset({"redis:latest"}))) is None


def test_the_active_is_never_offered_to_a_drain_which_is_told_why():
    given = upgrading(reports={E1: CORDONED, E2: CORDONED})
    turns = (next_step(dataclasses.replace(given, now=turn * TURN_S)) for turn in range(2))
    assert {step.record.permit.engine for step in turns} == {E2}
    assert "underway approve s1" in drain_finding(given).message


@pytest.mark.parametrize("want", [NEW, OLD])
def test_a_switchover_is_refused_also_before_a_rollback_has_reached_the_standby(want):
    with pytest.raises(Refused, match=r"cannot be undone.*underway approve s1"):
        prepare_switchover(upgrading(want=want), None)
    assert prepare_switchover(upgrading(want=want, approved=APPROVED), None) == (E2, [])


@pytest.mark.parametrize(
    ("given", "in_place"),
    [
        (upgrading(reports={E1: ENDING}), True),
        (upgrading(reports={E1: ENDING}, record={"partner": None}), True),
        (upgrading(reports={E1: ENDING}, approved=APPROVED), False),
        (upgrading([OLD, OLD], reports={E1: ENDING}), False),
        (upgrading(reports={E1: ENDING | CORDONED}), False),
        (upgrading(reports={E1: ENDING | {"displaced": True}}), False),
    ],
)
def test_an_active_whose_pod_is_deleted_stays_the_active_if_it_can_come_back(given, in_place):
    record = next_step(given).record
    assert record.permit == Permit(engine=E1, stage="Requested", in_place=in_place)
    controllers = clear_the_way(dataclasses.replace(given.snapshot, record=record))
    assert (controllers.reason == "Stopping") == in_place

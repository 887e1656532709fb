"""Formats that tags alone would get wrong."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import E1, E2, gist, permit, rollout
from underway.masters.topology import next_step

LATEST = "our/cache:latest"


def pair(images, want, recorded, told=(None, None), record=None, **rest):
    built = rollout(images, want=want, record={"data_format": recorded} | (record or {}), **rest)
    observations = {
        engine: dataclasses.replace(observation, state=replace(observation.state, data_format=data_format))
        for (engine, observation), data_format in zip(built.snapshot.engines.items(), told, strict=True)
    }
    return dataclasses.replace(built, snapshot=dataclasses.replace(built.snapshot, engines=observations))


CASES = {
    "Redis 8.8 is one-way": (pair(["redis:7.4", "redis:8.8"], "redis:8.8", 12), "OneWayDoor"),
    "and so is an unknown release": (pair(["redis:8.8", "redis:8.10"], "redis:8.10", 14), "OneWayDoor"),
    "the way back is refused": (pair(["redis:8.8"] * 2, "redis:8.6", 14), "OtherFormat"),
    "Valkey cannot follow Redis 7.4": (pair(["redis:7.4"] * 2, "valkey/valkey:9.1", 12), "OtherFormat"),
    "a format that was recorded too low is put right": (
        pair(["redis:8.8"] * 2, "redis:8.8", 12),
        "FormatNoted",
    ),
    "also one that is too high": (
        pair(["valkey/valkey:9"] * 2, "valkey/valkey:9", 20999, (80, 80)),
        "FormatNoted",
    ),
    "an image of any name tells its own": (pair([LATEST] * 2, LATEST, None, (14, 14)), "FormatNoted"),
    "and then waits for approval": (pair(["redis:7.4", LATEST], LATEST, 12, (12, 14)), "OneWayDoor"),
    "a tag that may move needs none where the standby knows better": (
        pair(["valkey/valkey:9.0", "valkey/valkey:9"], "valkey/valkey:9", 80, (80, 80)),
        ("PermitRequested", E1),
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_next_step(given, expected):
    assert gist(next_step(given)) == expected


def test_a_standby_that_changes_to_a_product_that_cannot_read_its_files_is_reseeded():
    given = pair(["redis:7.2", "redis:8.8"], "valkey/valkey:9.1", 11, record=permit(E2, "Granted"))
    assert next_step(given).call.spec.order.action == "Reseed"

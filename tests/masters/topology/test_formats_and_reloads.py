"""Upgrades that cannot be undone, and changes that need no restart."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, permit, rollout
from underway.api import EngineSpec, Order
from underway.masters.topology import next_step

OLD, NEW, PG = "redis:7.2", "redis:8.0", "postgres:17.9"
UNSYNCED = {"in_sync_s": None}


def redis(images, want, data_format=11, record=None, **rest):
    return rollout(images, want=want, record={"data_format": data_format} | (record or {}), **rest)


def postgres(want=PG, **rest):
    return rollout([PG, PG], want=want, driver="postgres", record={"data_format": 17}, **rest)


def having(config, phase="Running", **rest):
    return {
        "spec": EngineSpec(subdomain="s1", driver="postgres", image=PG, config=config),
        "phase": phase,
    } | rest


RESTART = Order(id="1", engine=E2, action="Restart", why="it hangs", by_person=False)
LIVE = {"work_mem": "8MB"}
CASES = {
    "the format is recorded": (rollout([OLD, OLD], want=OLD), "FormatNoted"),
    "the standby needs no approval": (redis([OLD, OLD], NEW), ("PermitRequested", E2)),
    "the active does": (redis([OLD, NEW], NEW), "OneWayDoor"),
    "for that very image": (redis([OLD, NEW], NEW, approved=frozenset({"redis:7.4"})), "OneWayDoor"),
    "and then goes on": (redis([OLD, NEW], NEW, approved=frozenset({NEW})), ("PermitRequested", E1)),
    "an early rollback takes the standby": (redis([OLD, NEW], OLD), ("PermitRequested", E2)),
    "but not while it may have the only copy": (
        redis([OLD, NEW], OLD, observations={E1: DOWN}),
        "EngineDown",
    ),
    "a third engine that cannot copy from the partner gives the permit back": (
        redis([OLD, NEW, OLD], OLD, observations={E3: UNSYNCED}, record=permit(E3, "Rejoining")),
        "PermitReturned",
    ),
    "and does not hold the partner up": (
        redis([OLD, NEW, OLD], OLD, observations={E3: UNSYNCED}),
        ("PermitRequested", E2),
    ),
    "a late rollback is refused": (redis([NEW, NEW], OLD, 12), "OtherFormat"),
    "also with the active down": (redis([NEW, NEW], OLD, 12, observations={E1: DOWN}), "OtherFormat"),
    "a refused image holds up no recovery": (
        redis([NEW, NEW], OLD, 12, observations={E2: DOWN}, orders=(RESTART,)),
        ("PermitRequested", E2),
    ),
    "and is not installed on kept volumes": (redis([None, None], OLD, 12), "OtherFormat"),
    "nor taken from a standby for a missing active": (redis([None, OLD], OLD, 12), "OtherFormat"),
    "which takes the settings of one that suits": (redis([None, NEW], OLD, 12), ("PutEngine", E1)),
    "the only engine is not removed if it cannot be made anew": (
        redis([NEW], OLD, 12, reports={E1: {"deleting": True}}),
        "OtherFormat",
    ),
    "a held image does not open the door": (
        redis([OLD, NEW], OLD, held=True, orders=(replace(RESTART, engine=E1),)),
        "OneWayDoor",
    ),
    "a minor upgrade": (postgres("postgres:17.10"), ("PermitRequested", E2)),
    "a major one": (postgres("postgres:18.1"), "OtherFormat"),
    "a reload goes to the standby, with no permit": (postgres(config=LIVE), ("PutEngine", E2)),
    "then to the active": (postgres(config=LIVE, reports={E2: having(LIVE)}), ("PutEngine", E1)),
    "unless the standby refuses it": (
        postgres(config=LIVE, reports={E2: having(LIVE, "Starting")}),
        "EngineStarting",
    ),
    "which a revert mends": (postgres(reports={E2: having(LIVE, "Starting")}), ("PutEngine", E2)),
    "a setting that needs a restart": (postgres(config={"shared_buffers": "1GB"}), ("PermitRequested", E2)),
    "a pending template stays pending": (
        postgres(config=LIVE, reports={E2: {"pending_template": "t", "current_agent": True}}),
        ("PutEngine", E2),
    ),
    "but not under an agent of the last release": (
        postgres(config=LIVE, reports={E2: {"pending_template": "t"}}),
        ("PermitRequested", E2),
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_next_step(given, expected):
    assert gist(next_step(given)) == expected


@pytest.mark.parametrize(("images", "want", "erased"), [([OLD, NEW], OLD, True), ([OLD, OLD], NEW, False)])
def test_only_a_standby_that_goes_back_is_reseeded(images, want, erased):
    order = next_step(redis(images, want, record=permit(E2, "Granted"))).call.spec.order
    assert (order is not None and order.action == "Reseed") == erased


@pytest.mark.parametrize(
    ("config", "phase", "in_place"),
    [(LIVE, "Running", True), ({"shared_buffers": "1GB"}, "Running", False), (LIVE, "WaitingForPods", False)],
)
def test_only_a_change_that_needs_no_permit_tells_the_agent_to_leave_the_pod(config, phase, in_place):
    given = postgres(config=config, reports={E2: {"current_agent": True, "phase": phase}})
    assert given.wanted(E2).in_place == in_place


@pytest.mark.parametrize("current", [True, False])
def test_only_an_agent_that_has_tls_is_told_to_turn_it_off(current):
    given = postgres(reports={E2: {"current_agent": current}})
    given = dataclasses.replace(given, spec=replace(given.spec, internal_tls=False))
    assert (given.wanted(E2) != given.reports[E2].spec) == current

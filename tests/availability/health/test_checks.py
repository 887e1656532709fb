"""The judgements of both health checkers, and the healing's backoff."""

import dataclasses
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, permit, rollout
from underway.agent.engine.impl import healing
from underway.agent.engine.impl.health_checker import Readings, ailments
from underway.api import Restart, timestamp
from underway.availability.health.diagnosis import BUDGET, FAILED_S, counted, diagnose
from underway.availability.health.sync_check import ASTRAY_S, MAX_GAP, WINDOW_S, SyncCheck, Trouble
from underway.availability.impl.health_checker import _finding
from underway.drivers import Vitals

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
FAR = 2 * MAX_GAP


def verdict(active, standby, seconds=WINDOW_S + 1, **standby_state):
    """The last verdict on a standby, given each engine's position as a function of time."""
    check, snapshot = SyncCheck(), rollout(["new"] * 2).snapshot
    for now in range(int(seconds)):
        changes = {
            E1: {"position": active(now)},
            E2: {"position": standby(now), "linked": True} | standby_state,
        }
        observations = {
            name: dataclasses.replace(each, state=replace(each.state, **changes[name]))
            for name, each in snapshot.engines.items()
        }
        troubles = check.look(dataclasses.replace(snapshot, engines=observations), now)
    return troubles[E2].kind if troubles else None


@pytest.mark.parametrize(
    ("active", "standby", "how", "expected"),
    [
        (lambda t: 5, lambda t: 5, {}, None),
        (lambda t: 100 * t + 50, lambda t: 100 * t, {}, None),
        (lambda t: 100 * t + 50, lambda t: 0, {}, "OutOfSync"),
        (lambda t: 50, lambda t: 0, {}, "OutOfSync"),
        (lambda t: 50, lambda t: min(t, 5), {}, "OutOfSync"),
        (lambda t: 50, lambda t: 0, {"seconds": WINDOW_S - 1}, None),
        (lambda t: 5000, lambda t: t, {}, None),
        (lambda t: FAR + 10 * t, lambda t: 10 * t, {}, "OutOfSync"),
        (lambda t: FAR + 10 * t, lambda t: 20 * t, {}, None),
        (lambda t: 50, lambda t: 0, {"history": "another"}, None),
        (lambda t: 50, lambda t: 0, {"history": "another", "seconds": ASTRAY_S + 1}, "OutOfSync"),
        (lambda t: 50, lambda t: 0, {"linked": False}, "NoLink"),
        (lambda t: 50, lambda t: 0, {"linked": False, "copying": True}, None),
    ],
    ids=[
        "idle",
        "trailing",
        "stuck",
        "stuck behind an idle active",
        "stops short of an idle active",
        "stuck only briefly",
        "closing in on an idle active",
        "far and level",
        "far and closing",
        "unknown",
        "linked, but never on the active's history",
        "no link",
        "a long full copy",
    ],
)
def test_sync_check(active, standby, how, expected):
    assert verdict(active, standby, **how) == expected


FAILED = DOWN | {"down_s": FAILED_S}
STUCK = {E2: Trouble("OutOfSync", "")}


def spent(engine):
    return [Restart(engine=engine, at=timestamp(NOON))] * BUDGET


@pytest.mark.parametrize(
    ("how", "troubles", "restarts", "busy", "expected"),
    [
        ({}, {}, [], False, None),
        ({"observations": {E3: FAILED}}, {}, [], False, E3),
        ({"observations": {E3: DOWN}}, {}, [], False, None),
        ({"observations": {E3: None}}, {}, [], False, None),
        ({"observations": {E3: FAILED}, "reports": {E3: {"phase": "Disabled"}}}, {}, [], False, None),
        ({}, STUCK, [], False, E2),
        ({}, {E2: Trouble("NoLink", "")}, [], False, None),
        ({"observations": {E3: FAILED}}, STUCK, [], False, E3),
        ({"observations": {E3: FAILED}}, STUCK, spent(E3), False, E2),
        ({"observations": {E3: FAILED}}, {}, [], True, None),
        ({"observations": {E3: FAILED}, "record": permit(E2, "Granted")}, {}, [], False, None),
        ({"observations": {E2: FAILED}, "record": {"phase": "FailingOver"}}, {}, [], False, None),
        ({"observations": dict.fromkeys((E1, E2, E3), FAILED)}, {}, [], False, None),
        ({"observations": {E2: FAILED}, "record": permit(E1, "Requested")}, {}, [], False, E2),
    ],
    ids=[
        "healthy",
        "failed",
        "down only briefly",
        "a silent agent",
        "disabled",
        "out of sync",
        "no link",
        "failed first",
        "budget spent",
        "one at a time",
        "another has the permit",
        "not during a failover",
        "not where the agent reaches none",
        "a permit that waits for it",
    ],
)
def test_diagnosis(how, troubles, restarts, busy, expected):
    given = rollout(["new"] * 3, **how)
    assert diagnose(given.snapshot, given.reports, troubles, restarts, busy).restart == expected


def test_a_spent_budget_is_shown_with_its_remedy():
    given = rollout(["new"] * 2, observations={E2: DOWN | {"down_s": 60}})
    diagnosis = diagnose(given.snapshot, given.reports, {}, spent(E2), busy=False)
    found = _finding(given.snapshot, given.reports, {}, diagnosis, dry_run=False)
    assert (found.holds, found.reason) == (False, "BudgetSpent")
    assert f"underway retry {E2}" in found.message


def test_the_budget_expires():
    assert len(counted(spent(E2), NOON + timedelta(minutes=59))) == BUDGET
    assert counted(spent(E2), NOON + timedelta(minutes=61)) == ()


def vitals(**changes):
    return Vitals(
        **{"memory_used": 10, "memory_limit": None, "storage_failing": False, "followers": 1} | changes
    )


@pytest.mark.parametrize(
    ("readings", "word"),
    [
        (Readings(vitals=vitals(), expected_followers=1, disk_used=0.5, container_memory=100), None),
        (Readings(lost_pod=True), "pod"),
        (Readings(), "does not answer"),
        (Readings(vitals=vitals(followers=0), expected_followers=1), "not connected"),
        (Readings(vitals=vitals(memory_limit=11)), "memory"),
        (Readings(vitals=vitals(memory_limit=100), container_memory=11), "memory"),
        (Readings(vitals=vitals(), disk_used=0.95), "volume is over"),
        (Readings(vitals=vitals(storage_failing=True)), "cannot write"),
        (Readings(vitals=vitals(), slowest_answer_s=0.8), "to answer"),
    ],
)
def test_engine_ailments(readings, word):
    assert [word in each for each in ailments(readings)] == ([True] if word else [])


def test_healing_backs_off_and_then_disables():
    losses, delays = (), []
    for _ in range(healing.MAX_LOSSES):
        losses = healing.with_loss(losses, NOON)
        delays.append(((healing.next_start(losses) or NOON) - NOON).total_seconds())
    assert delays == [0, 2, 4, 8, 16]
    assert not healing.disabled(losses)
    assert healing.disabled(healing.with_loss(losses, NOON))
    assert len(healing.with_loss(losses, NOON + healing.WINDOW)) == 1

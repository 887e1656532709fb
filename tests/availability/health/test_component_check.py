"""The sync check, for companions that report a position."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, rollout
from underway.availability.health.diagnosis import diagnose
from underway.availability.health.sync_check import WINDOW_S, SyncCheck
from underway.drivers import ComponentPosition

SITUATION = rollout(["new"] * 2)


def troubles(position, changes=lambda t: {}, seconds=WINDOW_S + 1):
    """The last verdicts, given the position of the active's publisher as a function of time."""
    check, snapshot = SyncCheck(), SITUATION.snapshot
    for now in range(int(seconds)):
        observations = {
            name: dataclasses.replace(each, state=replace(each.state, position=100 * now + 50, linked=True))
            for name, each in snapshot.engines.items()
        }
        publisher = ComponentPosition("publishing", position(now), "it hung up")
        state = replace(observations[E1].state, components=(publisher,), **changes(now))
        observations[E1] = dataclasses.replace(observations[E1], state=state)
        found = check.look(dataclasses.replace(snapshot, engines=observations), now)
    return found


@pytest.mark.parametrize(
    ("position", "how", "words"),
    [
        (lambda t: 100 * t, {}, None),
        (lambda t: t, {}, None),
        (lambda t: 10**6, {}, None),
        (lambda t: 0, {}, "is behind and has not moved"),
        (lambda t: 0, {"seconds": WINDOW_S - 1}, None),
        (lambda t: 0, {"changes": lambda t: {"incarnation": str(t > 10)}}, None),
        (lambda t: 0, {"changes": lambda t: {"copying": True}}, None),
        (lambda t: None, {}, "has reported no position for 20 s: it hung up"),
        (lambda t: None if t % 5 else 100 * t, {"seconds": 2 * WINDOW_S}, None),
    ],
    ids=["trailing", "slow", "ahead", "stuck", "briefly", "restarted", "full copy", "silent", "flaky"],
)
def test_a_companion_is_judged_against_its_own_engine(position, how, words):
    found = troubles(position, **how)
    assert list(found) == ([E1] if words else [])
    assert not words or found[E1].message.startswith(f"the publishing component of {E1} {words}")


def test_the_verdict_outlasts_a_switchover_and_leads_to_a_restart():
    found = troubles(lambda t: 0, lambda t: {"history": str(t > 18)})
    assert diagnose(SITUATION.snapshot, SITUATION.reports, found, (), busy=False).restart == E1


def test_a_failed_standby_comes_before_an_active_that_still_serves():
    found, hung = troubles(lambda t: 0), rollout(["new"] * 2, observations={E2: DOWN | {"down_s": 60}})
    assert list(diagnose(hung.snapshot, hung.reports, found, (), busy=True).ailing) == [E2]

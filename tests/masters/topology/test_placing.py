"""Launches, and engines whose cluster is silent or goes."""

import pytest

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, homes, permit, rollout
from underway.api import Home, NodeRule, Order
from underway.availability import Routed
from underway.clusters.placement import Advice
from underway.masters.topology import demand, next_step

NO_PLACE = Advice(refusal="no node takes it")
RESTART = Order(id="1", engine=E1, action="Restart", why="it hangs", by_person=True)
IN_FLIGHT = {"homes": (*homes("a"), Home(engine=E2, cluster="b")), "partner": None}
UNSCHEDULED = {E2: {"phase": "WaitingForPods"}}


def apart(images, *, record=None, fates=None, **rest):
    """Its engines are in a, b and c."""
    fates = dict.fromkeys("abc", "staying") | (fates or {})
    return rollout(
        images, record={"homes": homes(*"abc"[: len(images)])} | (record or {}), fates=fates, **rest
    )


CASES = {
    "no place holds up no upgrade": (
        apart(["old", "old"], engines=3, advice=NO_PLACE),
        ("PermitRequested", E2),
    ),
    "and is then what it waits for": (apart(["new", "new"], engines=3, advice=NO_PLACE), "NoPlace"),
    "a launch is waited for": (apart(["old", "old"], engines=3, advice=Advice()), "Placing"),
    "a node ends the flight": (
        apart(["new", "new"], record=IN_FLIGHT, reports={E2: {"node": "n"}}),
        "Landed",
    ),
    "a pod may wait for a node": (
        apart(["new", "new"], record=IN_FLIGHT, reports=UNSCHEDULED),
        "EngineStarting",
    ),
    "but not for ever": (
        apart(["new", "new"], record=IN_FLIGHT, reports=UNSCHEDULED, in_flight_s=60),
        ("DropEngine", E2),
    ),
    "and then loses its home": (
        apart(["new", None], record=IN_FLIGHT, observations={E2: None}, in_flight_s=61),
        "LaunchFailed",
    ),
    "one that has had a node keeps it": (
        apart(["new", "new"], reports=UNSCHEDULED, in_flight_s=600),
        "EngineStarting",
    ),
    "silence is no absence": (apart(["new", None], observations={E2: None}, away={"b"}), "AgentSilent"),
    "and stops a rollout": (apart(["old", None], observations={E2: None}, away={"b"}), "AgentSilent"),
    "scaling down keeps the spread": (
        apart(["new"] * 3, engines=2, advice=Advice(surplus=((E1, E2), (E3,)))),
        ("PermitRequested", E2),
    ),
    "a replacement comes first": (apart(["new", "new"], fates={"a": "leaving"}), "EngineAdded"),
    "then the leaver goes, though it is the active": (
        apart(["new"] * 3, engines=2, fates={"a": "leaving"}),
        ("PermitRequested", E1),
    ),
    "and keeps the permit though a standby is outdated": (
        apart(["old"] * 3, engines=2, fates={"a": "leaving"}, record=permit(E1, "Requested")),
        "AwaitingPermit",
    ),
    "a silent cluster holds up no recovery in another": (
        apart(
            ["new", None], observations={E1: DOWN | {"down_s": 60}, E2: None}, away={"b"}, orders=(RESTART,)
        ),
        ("PermitRequested", E1),
    ),
    "but not while it is": (
        apart(["new"] * 3, engines=2, fates={"a": "leaving"}, record=permit(E1, "Granted")),
        "Rejoining",
    ),
    "without a place it goes unreplaced": (
        apart(["new", "new"], fates={"b": "leaving"}, advice=NO_PLACE),
        ("PermitRequested", E2),
    ),
    "unless that would stop the writes": (
        apart(
            ["new", "new"],
            fates={"b": "leaving"},
            advice=NO_PLACE,
            record={"durability": "strict"},
            durability="strict",
        ),
        "NoPlace",
    ),
    "the only copy stays": (apart(["new"], fates={"a": "terminating"}, advice=NO_PLACE), "NoPlace"),
    "with no other cluster it stops": (rollout(["new", "new"], fates={"hub": "terminating"}), "Parked"),
    "and is back with its agent": (rollout(["new", "new"], record={"parked": True}), "Unparked"),
    "a forgotten standby is written off": (
        apart(
            ["new", None],
            fates={"b": "forgotten"},
            away={"b"},
            observations={E2: DOWN},
            record={"partner": None},
        ),
        "EngineForgotten",
    ),
    "a forgotten partner is relieved first": (
        apart(["new", None], fates={"b": "forgotten"}, away={"b"}, observations={E2: DOWN}),
        "EngineAdded",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_next_step(case):
    situation, expected = CASES[case]
    assert gist(next_step(situation)) == expected


@pytest.mark.parametrize(("phase", "expected"), [("Stopping", "Parked"), ("Stopped", ("DropEngine", E2))])
def test_a_parked_subdomain_loses_its_engines_only_once_it_has_stopped(phase, expected):
    record = {"parked": True, "phase": phase}
    situation = rollout(["new", "new"], fates={"hub": "terminating"}, record=record, routed=Routed.HELD)
    assert gist(next_step(situation)) == expected


def test_the_target_is_absolute_and_leavers_do_not_count():
    asked = demand(apart(["new", "new"], fates={"a": "leaving"}, reports={E2: {"node": "n"}}))
    assert (asked.settings.engines, asked.next) == (2, E3)
    assert [(each.engine, each.cluster, each.node) for each in asked.placed] == [(E2, "b", "n")]


def test_an_engine_is_made_with_the_nodes_of_its_home():
    nodes = (NodeRule(key="rack", operator="In", values=("1",)),)
    record = IN_FLIGHT | {"homes": (*homes("a"), Home(engine=E2, cluster="b", nodes=nodes))}
    assert next_step(apart(["new", None], record=record, observations={E2: None})).call.spec.nodes == nodes

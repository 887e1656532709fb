"""Drains and recoveries, as the subdomain-operator decides them."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, permit, rollout
from tests.masters.topology.test_obstacles import FULL, obstructed
from underway.api import Order
from underway.clusters.link.messages import SetBudget
from underway.core import Refused
from underway.masters.topology import next_step
from underway.masters.topology.drains import CALM_TURN_S, TURN_S, drain_finding, set_budgets
from underway.masters.topology.steering import prepare_switchover

PAIR, TRIO = ["new"] * 2, ["new"] * 3
CORDONED = {"cordoned": True}
OPEN = {"cordoned": True, "evictable": True}
MARKED = {"cordoned": True, "marked": True}
ENDING = {"cordoned": True, "ending": True, "phase": "WaitingForPods"}


def order(engine, action):
    return (Order(id="1", engine=engine, action=action, why="", by_person=True),)


CASES = {
    "a cordon moves the active": (rollout(PAIR, reports={E1: CORDONED}), "SwitchoverRequested"),
    "the active is not offered while its standby settles": (
        rollout(PAIR, reports={E1: CORDONED}, observations={E2: {"in_sync_s": 0.1}}),
        None,
    ),
    "nor moved while more nodes may be cordoned": (
        rollout(PAIR, reports={E1: CORDONED}, cordons_s=0.5),
        None,
    ),
    "an offer is withdrawn before it moves": (
        rollout(TRIO, reports={E1: CORDONED, E3: OPEN}, record=permit(E3, "Offered")),
        "PermitReturned",
    ),
    "a standby is offered": (rollout(PAIR, reports={E2: CORDONED}), "PermitOffered"),
    "then its budget opens": (
        rollout(PAIR, reports={E2: CORDONED}, record=permit(E2, "Offered")),
        ("SetBudget", E2),
    ),
    "and it rests there": (rollout(PAIR, reports={E2: OPEN}, record=permit(E2, "Offered")), None),
    "until the cordon is lifted": (
        rollout(PAIR, reports={E2: {"evictable": True}}, record=permit(E2, "Offered")),
        "PermitReturned",
    ),
    "or another engine needs the permit": (
        rollout(["old", "new"], reports={E2: OPEN}, record=permit(E2, "Offered")),
        "PermitReturned",
    ),
    "a budget closes before other work": (rollout(["old", "new"], reports={E2: OPEN}), ("SetBudget", E2)),
    "an eviction asks for the permit": (
        rollout(PAIR, reports={E2: OPEN | ENDING}, record=permit(E2, "Offered")),
        ("PermitRequested", E2),
    ),
    "so does a deleted pod": (rollout(PAIR, reports={E1: ENDING}), ("PermitRequested", E1)),
    "but not one on a dead node": (
        rollout(PAIR, reports={E2: ENDING}, observations={E2: DOWN}),
        "EngineStarting",
    ),
    "a broken standby may go": (
        rollout(PAIR, reports={E2: CORDONED}, observations={E2: DOWN}, record={"partner": None}),
        "PermitOffered",
    ),
    "the active stays without a sound standby": (
        rollout(PAIR, reports={E1: CORDONED}, observations={E2: DOWN}),
        "EngineDown",
    ),
    "a release's mark asks for the permit": (rollout(PAIR, reports={E1: MARKED}), ("PermitRequested", E1)),
    "but not while the standby is behind": (
        rollout(PAIR, reports={E1: MARKED}, observations={E2: {"in_sync_s": None}}),
        "CatchingUp",
    ),
    "the marked engine's budget stays closed until the grant": (
        rollout(PAIR, reports={E2: MARKED}, record=permit(E2, "Requested")),
        "AwaitingPermit",
    ),
    "and opens with it": (
        rollout(PAIR, reports={E2: MARKED}, record=permit(E2, "Granted", partner=None)),
        ("SetBudget", E2),
    ),
    "it keeps the permit while the mark stays, though it runs": (
        rollout(PAIR, reports={E2: MARKED | OPEN}, record=permit(E2, "Granted", partner=None)),
        "NodeUpgrade",
    ),
    "without the mark the budget closes": (
        rollout(PAIR, reports={E2: {"evictable": True}}, record=permit(E2, "Granted", partner=None)),
        ("SetBudget", E2),
    ),
    "and it rejoins": (rollout(PAIR, record=permit(E2, "Granted", partner=None)), "Rejoining"),
    "a restart takes the permit": (
        rollout(PAIR, observations={E2: DOWN}, orders=order(E2, "Restart")),
        ("PermitRequested", E2),
    ),
    "the partner's does not wait for those that copy from it": (
        rollout(
            TRIO, observations={E2: {"in_sync_s": None}, E3: {"in_sync_s": None}}, orders=order(E2, "Restart")
        ),
        ("PermitRequested", E2),
    ),
    "the active is never reseeded": (rollout(PAIR, orders=order(E1, "Reseed")), None),
    "nor a standby while nothing serves": (
        rollout(PAIR, observations={E1: DOWN}, orders=order(E2, "Reseed")),
        "EngineDown",
    ),
    "an engine that stays down yields the permit": (
        rollout(
            TRIO,
            observations={E3: DOWN | {"down_s": 60}},
            reports={E3: {"phase": "Starting"}},
            record=permit(E3, "Granted"),
        ),
        "PermitReturned",
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_next_step(given, expected):
    assert gist(next_step(given)) == expected


def test_the_engines_of_several_cordoned_nodes_take_turns():
    given = rollout(PAIR, reports={E1: CORDONED, E2: CORDONED})
    offered = {
        next_step(dataclasses.replace(given, now=turn * TURN_S)).record.permit.engine for turn in range(2)
    }
    assert offered == {E1, E2}


@pytest.mark.parametrize(
    ("given", "blocked"),
    [
        (rollout(PAIR, reports={E1: CORDONED}), False),
        (rollout(["new"], reports={E1: CORDONED}), True),
        (rollout(PAIR, reports={E1: CORDONED}, observations={E2: DOWN}), True),
        (rollout(PAIR, reports={E2: CORDONED}, record={"durability": "strict"}), True),
        (rollout(TRIO, reports={E2: CORDONED}, record={"durability": "strict"}), False),
        (rollout(TRIO, reports={E2: CORDONED}, observations={E3: DOWN}), True),
    ],
)
def test_what_blocks_a_drain(given, blocked):
    assert drain_finding(given).holds is blocked


def test_the_budget_of_a_cordoned_standby_closes_before_a_switchover_to_it():
    given = rollout(PAIR, reports={E2: OPEN}, record=permit(E2, "Offered"))
    assert prepare_switchover(given, None) == (E2, [SetBudget(E2, 9, False)])


def test_there_is_no_switchover_to_a_standby_that_has_just_been_evicted():
    with pytest.raises(Refused, match="the pod of s1-e2 is ending"):
        prepare_switchover(rollout(PAIR, reports={E2: OPEN | ENDING}, record=permit(E2, "Offered")), E2)


def test_an_offer_is_also_withdrawn_before_a_switchover_off_a_full_volume():
    observations = {E1: obstructed("open", FULL)}
    given = rollout(PAIR, observations=observations, reports={E2: OPEN}, record=permit(E2, "Offered"))
    assert gist(next_step(given)) == "PermitReturned"


ASKING = {"asks_first": True}
BOTH = {E1: ASKING, E2: ASKING}


def with_budgets(mode, situation):
    return dataclasses.replace(situation, spec=replace(situation.spec, disruption_budgets=mode))


@pytest.mark.parametrize(
    ("situation", "opened"),
    [
        pytest.param(rollout(PAIR), [], id="an ordinary node"),
        pytest.param(rollout(PAIR, reports={E2: ASKING}), [E2], id="one of Karpenter's"),
        pytest.param(with_budgets("open", rollout(PAIR)), [E1, E2], id="open"),
        pytest.param(with_budgets("closed", rollout(PAIR, reports=BOTH)), [], id="closed"),
        pytest.param(rollout(PAIR, reports=BOTH | {E2: ASKING | CORDONED}), [], id="a taint closes both"),
        pytest.param(
            rollout(PAIR, reports=BOTH | {E2: ASKING | {"ending": True}}), [], id="so does an eviction"
        ),
        pytest.param(rollout(PAIR, reports=BOTH, observations={E2: DOWN}), [], id="and a broken standby"),
        pytest.param(rollout(PAIR, reports=BOTH, record=permit(E2, "Requested")), [], id="and planned work"),
        pytest.param(
            rollout(PAIR, reports=dict.fromkeys(BOTH, ASKING | {"nodes": ("n",)})), [], id="one node"
        ),
        pytest.param(rollout(["new"], reports={E1: ASKING}), [], id="the only engine"),
        pytest.param(rollout(PAIR, reports=BOTH, record={"durability": "strict"}), [], id="a strict pair"),
    ],
)
def test_budgets_stand_open_for_a_tool_that_asks_first_only_while_all_is_calm(situation, opened):
    reports = {name: replace(each, evictable=True) for name, each in situation.reports.items()}
    while step := set_budgets(dataclasses.replace(situation, reports=reports)):
        reports[step.call.engine] = replace(reports[step.call.engine], evictable=step.call.evictable)
    assert [name for name, each in reports.items() if each.evictable] == opened


def test_a_budget_that_keeps_such_a_tool_away_is_named_and_is_no_alarm():
    found = drain_finding(rollout(["new"], reports={E1: ASKING}))
    assert (found.holds, found.reason, "only engine" in found.message) == (False, "BudgetClosed", True)


def test_by_default_the_engines_on_such_a_tools_nodes_take_turns_and_never_overlap():
    given = rollout(PAIR, reports={E1: ASKING | {"node": "a"}, E2: ASKING | {"node": "b"}})
    reports, seen = dict(given.reports), set()
    for turn in range(20):
        while step := set_budgets(dataclasses.replace(given, reports=reports, now=turn * CALM_TURN_S)):
            reports[step.call.engine] = replace(reports[step.call.engine], evictable=step.call.evictable)
            assert sum(each.evictable for each in reports.values()) <= 1
        seen.add(tuple(name for name, each in reports.items() if each.evictable))
    assert seen == {(E1,), (E2,)}

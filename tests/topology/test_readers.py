"""Where the read Service leads."""

import dataclasses

import pytest

from tests.topology.situations import DOWN, E1, E2, E3, homes, permit, rollout
from underway.topology.readers import readers

LAGGING = {"in_sync_s": None}
APART = {"homes": homes("hub", "east", "west")}

CASES = {
    "all standbys": ({}, ("2", "3")),
    "not one that lags": ({"sights": {E2: LAGGING}}, ("3",)),
    "nor one that is silent": ({"sights": {E3: None}}, ("2",)),
    "nor one that is about to stop": ({"record": permit(E2, "Requested")}, ("3",)),
    "a mere cordon changes nothing": ({"record": permit(E2, "Offered")}, ("2", "3")),
    "the active in want of any": ({"sights": {E2: DOWN, E3: LAGGING}}, ("1",)),
    "those of its own cluster first": ({"record": APART, "cluster": "west"}, ("3",)),
    "a standby elsewhere before the active": ({"record": APART}, (E2, E3)),
    "a silent active changes nothing": ({"sights": {E1: None}}, None),
    "nor does a switchover under way": ({"record": {"phase": "Switching"}}, None),
    "nor a new leader's doubt": ({"sights": {E2: LAGGING}, "settled": False}, None),
    "without a doubt it need not settle": ({"settled": False}, ("2", "3")),
}


def leads(cluster="hub", settled=True, **changes):
    built = rollout(["new"] * 3, routed="1", **changes)
    snapshot = dataclasses.replace(built.snapshot, addresses={E1: "1", E2: "2", E3: "3"})
    call = readers(dataclasses.replace(built, snapshot=snapshot), cluster, settled)
    return call and call.addresses + call.remote


@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
def test_it_leads_to(changes, expected):
    assert leads(**changes) == expected

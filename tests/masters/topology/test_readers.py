"""Where the read Service leads."""

import dataclasses

import pytest

from tests.masters.topology.situations import DOWN, E1, E2, E3, homes, permit, rollout
from underway.drivers import CLOSED, EngineState
from underway.masters.topology.readers import choose_readers, readers_call

LAGGING = {"in_sync_s": None}
FRESH = {"in_sync_s": 0.0}
SHUT = {"state": EngineState(incarnation="i", posture=CLOSED, history="", position=0, stamp=None, blank=True)}
APART = {"homes": homes("hub", "east", "west")}

CASES = {
    "all standbys": ({}, ("2", "3")),
    "not one that lags": ({"observations": {E2: LAGGING}}, ("3",)),
    "nor one that is silent": ({"observations": {E3: None}}, ("2",)),
    "nor one that is about to stop": ({"record": permit(E2, "Requested")}, ("3",)),
    "a mere cordon changes nothing": ({"record": permit(E2, "Offered")}, ("2", "3")),
    "the active in want of any": ({"observations": {E2: DOWN, E3: LAGGING}}, ("1",)),
    "those of its own cluster first": ({"record": APART, "cluster": "west"}, ("3",)),
    "a standby elsewhere before the active": ({"record": APART}, (E2, E3)),
    "a silent active changes nothing": ({"observations": {E1: None}}, None),
    "nor does a switchover under way": ({"record": {"phase": "Switching"}}, None),
    "nor a new leader's doubt": ({"observations": {E2: LAGGING}, "settled": False}, None),
    "without a doubt it need not settle": ({"settled": False}, ("2", "3")),
    "a doubt keeps none that is to stop": (
        {"observations": {E3: LAGGING}, "record": permit(E2, "Granted"), "settled": False},
        ("1",),
    ),
    "a newcomer must last": ({"observations": {E2: FRESH}, "before": (E3,)}, ("3",)),
    "and then joins": ({"before": (E3,)}, ("2", "3")),
    "a newcomer is no doubt": ({"observations": {E2: FRESH}, "before": (E3,), "settled": False}, ("3",)),
    "a gap in the reports drops nobody": ({"observations": {E2: FRESH}, "before": (E2, E3)}, ("2", "3")),
    "nor does a new leader": ({"observations": {E2: FRESH}}, ("2", "3")),
    "without the active, one that is down goes": ({"observations": {E1: DOWN, E2: DOWN}}, ("3",)),
    "and one that is to stop": ({"observations": {E1: None}, "record": permit(E2, "Granted")}, ("3",)),
    "and one that is silent": ({"observations": {E1: None, E2: None}}, ("3",)),
    "unless all are": ({"observations": dict.fromkeys((E1, E2, E3)), "before": (E2, E3)}, ("2", "3")),
    "and one that is closed, but for the heir": (
        {"observations": {E1: DOWN, E2: SHUT, E3: SHUT}, "record": {"phase": "FailingOver"}},
        ("2",),
    ),
    "but none joins": ({"observations": {E1: DOWN}, "before": (E3,)}, ("3",)),
    "nothing is read before the first opening": (
        {"observations": {E2: DOWN}, "record": {"stamped_epoch": 0}},
        None,
    ),
}


def addressed(**changes):
    built = rollout(["new"] * 3, routed="1", **changes)
    snapshot = dataclasses.replace(built.snapshot, addresses={E1: "1", E2: "2", E3: "3"})
    return dataclasses.replace(built, snapshot=snapshot)


def leads(cluster="hub", settled=True, before=None, **changes):
    chosen = choose_readers(built := addressed(**changes), before, settled)
    call = chosen and readers_call(built, chosen, cluster)
    return call and call.addresses + call.remote


@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
def test_it_leads_to(changes, expected):
    assert leads(**changes) == expected


@pytest.mark.parametrize(("changes", "encrypted"), [({}, ("3",)), ({"record": APART}, (E3,))])
def test_it_says_which_readers_have_a_certificate(changes, encrypted):
    built = addressed(**changes)
    snapshot = dataclasses.replace(built.snapshot, tls={E1: True, E2: False, E3: True})
    call = readers_call(dataclasses.replace(built, snapshot=snapshot), (E2, E3), "hub")
    assert (call.offer, call.encrypted) == ("direct", encrypted)

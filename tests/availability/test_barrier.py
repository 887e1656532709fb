"""How far the barrier is armed, and what a route lets the routers release."""

import pytest
from msgspec.structs import replace

from tests.availability import builders
from tests.availability.builders import E1, E2
from underway.api import Move, SubdomainSpec
from underway.availability import wanted_barrier
from underway.availability.barrier import handed_over
from underway.clusters.link import RoutersReport
from underway.clusters.link.messages import AgentReport, EngineReport, Probe
from underway.drivers import all_drivers

CURRENT, EARLIER, AWAY = AgentReport(routers=RoutersReport(relays=True)), AgentReport(), None


@pytest.mark.parametrize(
    ("present", "settings", "engine", "member", "wanted"),
    [
        ("off", {}, {}, CURRENT, "sealed"),
        ("sealed", {"durability": "strict"}, {}, CURRENT, "sealed"),
        ("sealed", {"durability": "async"}, {}, CURRENT, "off"),
        ("off", {"driver": "postgres"}, {}, CURRENT, "off"),
        ("sealed", {}, {"current_agent": False}, CURRENT, "off"),
        ("sealed", {"internal_tls": False}, {}, CURRENT, "on"),
        ("on", {}, {"tls": False}, CURRENT, "on"),
        ("sealed", {}, {"tls": False}, CURRENT, "sealed"),
        ("sealed", {}, {}, EARLIER, "on"),
        ("on", {}, {}, AWAY, "on"),
        ("sealed", {}, {}, AWAY, "sealed"),
    ],
)
def test_how_far_it_is_to_be_armed(present, settings, engine, member, wanted):
    spec = SubdomainSpec(**{"driver": "valkey", "image": "x", "operator_version": "1"} | settings)
    first = EngineReport(engine=E1, spec=builders.SPEC, phase="Running", current_agent=True, tls=True)
    reports, record = [first, replace(first, engine=E2, **engine)], builders.record(barrier=present)
    assert wanted_barrier(record, spec, all_drivers()[spec.driver], reports, [CURRENT, member]) == wanted


@pytest.mark.parametrize(
    ("changes", "history"),
    [({}, "old"), ({"kind": "Failover"}, ""), ({"epoch": 1}, ""), ({"old_position": None}, "")],
)
def test_only_a_history_that_was_seen_fenced_in_the_last_switchover_is_inherited(changes, history):
    known = {"old": E1, "new": E2, "old_position": 7, "new_position": 7, "why": "", "proof": ""}
    move = Move(**{"epoch": 2, "kind": "Switchover", "history": "old"} | known | changes)
    assert handed_over(builders.record(epoch=2, move=move)) == history


@pytest.mark.parametrize(
    ("present", "accounts", "wanted"), [("off", "", "off"), ("off", "r1", "sealed"), ("sealed", "", "sealed")]
)
def test_a_refused_login_keeps_it_from_being_armed_but_does_not_lift_it(present, accounts, wanted):
    spec = SubdomainSpec(driver="valkey", image="x", operator_version="1")
    probe = Probe(age_s=0, revision=1, state=builders.state(E1, builders.guarded(), accounts=accounts))
    report = EngineReport(
        engine=E1, spec=builders.SPEC, phase="Running", current_agent=True, tls=True, probe=probe
    )
    record = builders.record(barrier=present)
    assert wanted_barrier(record, spec, all_drivers()["valkey"], [report], [CURRENT]) == wanted

"""Status is green only while applications can write, and names at once what waiting does not mend."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, rollout
from underway.api import Restart, Wait
from underway.availability import Standing
from underway.availability.health.diagnosis import diagnose
from underway.clusters.link.messages import Exits
from underway.drivers import CLOSED, EngineState, Obstacle, Posture, Stamp
from underway.masters.topology import next_step, root_cause
from underway.masters.topology.findings import subdomain_findings

FULL = Obstacle("DiskFull", "its volume is full")
EXITING = DOWN | {"down_s": 9, "halted": True, "exits": Exits(3, "Error", "Bad file format")}


def obstructed(mode, obstacle):
    known = {"incarnation": "i", "history": "h", "position": 1, "stamp": Stamp("a", 1), "blank": False}
    return {"state": EngineState(posture=Posture(mode), obstacle=obstacle, **known)}


def finding(situation, kind, nodes=None):
    snapshot = dataclasses.replace(situation.snapshot, addresses={E1: "somewhere"}, nodes=nodes or {})
    found = subdomain_findings(dataclasses.replace(situation, snapshot=snapshot), None, False)
    return next(each for each in found if each.type == kind)


@pytest.mark.parametrize(
    "reason", ["DiskFull", "StorageFailing", "MemoryFull", "LoginFails", "TooManyClients", "ReadOnly"]
)
def test_an_active_that_applications_cannot_write_to_is_neither_available_nor_ready(reason):
    situation = rollout(["new"], observations={E1: obstructed("open", Obstacle(reason, "why"))})
    assert finding(situation, "Available")[1:3] == (False, reason)
    assert gist(next_step(situation)) == reason
    assert finding(rollout(["new"]), "Available").holds


@pytest.mark.parametrize(
    ("active", "partner", "expected"),
    [
        (FULL, None, "SwitchoverRequested"),
        (FULL, Obstacle("TooManyClients", "why"), "SwitchoverRequested"),
        (FULL, Obstacle("LoginFails", "why"), "SwitchoverRequested"),
        (FULL, FULL, "DiskFull"),
        (None, FULL, "DiskFull"),
        (Obstacle("MemoryFull", "why"), None, "MemoryFull"),
    ],
)
def test_the_active_moves_only_where_that_helps(active, partner, expected):
    observations = {E1: obstructed("open", active), E2: obstructed("following", partner)}
    assert gist(next_step(rollout(["new", "new"], observations=observations))) == expected


def test_two_copies_on_one_node_are_not_protected_and_yet_ready():
    pair = rollout(["new", "new"])
    assert finding(pair, "Protected", {E1: "n1", E2: "n1"})[1:3] == (False, "SameNode")
    assert finding(pair, "Protected", {E1: "n1", E2: "n2"}).holds
    assert next_step(pair) is None


def test_a_stopped_engine_is_not_said_to_have_the_only_copy():
    stopped = rollout(["new", "new"], record={"phase": "Stopped", "partner": None})
    assert "only copy" not in finding(stopped, "Protected").message


@pytest.mark.parametrize("phase", ["Serving", "Stopped"])
def test_nor_is_one_that_has_come_back_blank(phase):
    blank = EngineState(incarnation="next", posture=CLOSED, history="", position=0, stamp=None, blank=True)
    situation = rollout(["new"], observations={E1: {"state": blank}}, record={"phase": phase})
    assert "only copy" not in finding(situation, "Protected").message
    assert "only copy" in finding(rollout(["new"]), "Protected").message


def test_a_slow_promotion_is_named_and_the_other_engine_is_not_blamed():
    promoted = replace(
        obstructed("open", None)["state"], posture=Posture("open", guarded=True), replaying=True
    )
    situation = rollout(["new", "new"], observations={E1: {"state": promoted}, E2: {"in_sync_s": None}})
    said = {next_step(situation).message, finding(situation, "Available").message}
    assert said == {f"{E1} is replaying its log before it takes writes"}


def test_data_that_is_set_aside_is_shown_until_it_is_deleted():
    kept = finding(rollout(["new", "new"], reports={E2: {"set_aside": ("set-aside-1",)}}), "SetAside")
    assert kept.holds
    assert f"kubectl exec {E2}-0 -- rm -r set-aside-1" in kept.message
    assert not finding(rollout(["new", "new"]), "SetAside").holds


@pytest.mark.parametrize(
    ("observation", "report", "reason", "words", "command"),
    [
        (EXITING, {"phase": "Starting"}, "KeepsExiting", "3 times in a row: Bad file", "helm rollback"),
        (EXITING | {"exits": Exits(4, "Memory", "")}, {}, "KeepsExiting", "memory", "underway install"),
        (
            DOWN,
            {"phase": "WaitingForPods", "stuck": "Image", "detail": "no tag"},
            "EngineStarting",
            "no tag",
            "helm",
        ),
        (
            DOWN,
            {"phase": "WaitingForPods", "stuck": "VolumeLost", "node": "n9"},
            "VolumeLost",
            "n9",
            "underway reseed",
        ),
    ],
)
def test_a_standby_that_cannot_start_is_a_stall_at_once(observation, report, reason, words, command):
    wait = next_step(rollout(["old", "new"], observations={E2: observation}, reports={E2: report}))
    assert (wait.reason, wait.patience_s) == (reason, 0)
    assert words in wait.message
    assert wait.next.startswith(command)


def test_an_active_that_dies_at_each_full_copy_gets_its_cure_without_a_standby_in_sync():
    observations = {E1: {"exits": Exits(4, "Memory", "")}, E2: {"in_sync_s": None}}
    situation = rollout(["old", "new"], observations=observations, record={"partner": None})
    assert gist(next_step(situation)) == ("PermitRequested", E1)


@pytest.mark.parametrize(
    ("images", "observations", "restarts", "reseeded"),
    [
        pytest.param(["new", "new"], {E2: EXITING}, [], True, id="damaged"),
        pytest.param(["new", "new"], {E2: EXITING | {"halted": False}}, [], False, id="loading"),
        pytest.param(["old", "new"], {E2: EXITING}, [], False, id="other settings"),
        pytest.param(
            ["new", "new"], {E2: EXITING | {"exits": Exits(3, "DiskFull", "")}}, [], False, id="full"
        ),
        pytest.param(
            ["new", "new"],
            {E2: EXITING | {"exits": Exits(5, "Error", "", killed=True)}},
            [],
            False,
            id="killed",
        ),
        pytest.param(["new", "new"], {E1: DOWN, E2: EXITING}, [], False, id="perhaps the only copy"),
        pytest.param(
            ["new", "new"], {E2: EXITING}, [Restart(engine=E2, at="", reseed=True)], False, id="again"
        ),
    ],
)
def test_a_damaged_standby_is_reseeded(images, observations, restarts, reseeded):
    situation = rollout(images, observations=observations)
    diagnosis = diagnose(situation.snapshot, situation.reports, {}, restarts, busy=False)
    assert (diagnosis.restart, diagnosis.damaged) == ((E2, True) if reseeded else (None, False))


def test_a_dying_engine_passes_no_one_way_door_unapproved():
    dying = {E1: {"exits": Exits(3, "Memory", "")}}
    situation = rollout(["redis:7.2"], want="redis:8.8", observations=dying, record={"data_format": 11})
    assert gist(next_step(situation)) == "OneWayDoor"


def test_a_volume_that_is_growing_is_no_stall():
    situation = rollout(["new"], observations={E1: obstructed("open", FULL)}, reports={E1: {"growing": True}})
    assert next_step(situation).patience_s > 60


@pytest.mark.parametrize(
    ("disabled", "command"), [(E2, f"underway retry {E2}"), (E3, "underway failover s1")]
)
def test_a_retry_comes_before_a_choice_if_a_disabled_engine_may_have_the_latest_data(disabled, command):
    stopped = rollout(["new"] * 3, record={"phase": "Stopped"}, reports={disabled: {"phase": "Disabled"}})
    choice = Wait("ChoiceNeeded", "it cannot be read", "underway failover s1", patience_s=0)
    standing = Standing(stopped.snapshot, choice, None)
    assert root_cause(next_step(stopped), standing, stopped).next == command
    unheard = dataclasses.replace(stopped, away=frozenset({stopped.record.cluster_of(disabled)}))
    assert root_cause(None, standing, unheard) == choice


def test_a_switchover_that_waits_for_a_transaction_says_so():
    switching = rollout(["new"] * 2, record={"phase": "Switching"})
    held_up = Wait("LongTransaction", "it is in the way", "underway shell s1", patience_s=600)
    assert root_cause(next_step(switching), Standing(switching.snapshot, held_up, None), switching) == held_up

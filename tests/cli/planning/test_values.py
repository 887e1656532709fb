import msgspec
import pytest

from tests.cli.planning.outlooks import NEW, OLD, entry, gist, outlook, planned
from underway.api import names
from underway.cli.plan_text import plan_text
from underway.masters.topology import Outlook

STANDBY = "alone e1, restart e2, pair e2"
FORMER = "switchover e2, alone e2, restart e1, pair e1"
UPGRADE = f"{STANDBY}, {FORMER}"
RELOAD = "reload e2, reload e1"
DISK = {"className": "disk"}
FIRST_REPLACED = "launch e3, pair e3, remove e2, launch e4"
EARLIER, LATER = "redis:7.2.11", "redis:8.8.0"
POSTGRES = {"driver": "postgres", "image": "postgres:17.9"}
PRICING = {"version": "2", "from": {"configMap": "prices"}, "key": ["prefix"]}


@pytest.mark.parametrize(
    ("before", "after", "steps"),
    [
        ({}, {}, ""),
        ({}, {"image": NEW}, UPGRADE),
        ({}, {"image": NEW, "approveSwitchover": True}, f"{STANDBY}, approve s1, {FORMER}"),
        ({}, {"approveSwitchover": True}, ""),
        ({"durability": "strict"}, {"image": NEW}, UPGRADE.replace("alone", "block")),
        ({"engines": 1}, {"image": NEW}, "stop e1, restart e1, open e1"),
        (
            {"engines": 3},
            {"image": NEW},
            "restart e3, pair e3, restart e2, switchover e3, pair e2, restart e1",
        ),
        ({}, {"engines": 3}, "launch e3"),
        ({}, {"engines": 1}, "alone e1, remove e2"),
        ({"engines": 3}, {"engines": 2}, "remove e3"),
        ({}, {"durability": "strict"}, "set e1"),
        ({}, {"durability": "async"}, "set e1, set e1"),
        ({"durability": "async"}, {"durability": "available"}, "set e1, set e1"),
        (POSTGRES, {"config": {"work_mem": "8MB"}}, "reload e2, reload e1"),
        (POSTGRES, {"config": {"max_connections": "200"}}, UPGRADE),
        ({}, {"config": {"maxmemory": "1gb"}}, RELOAD),
        ({"config": {"maxmemory": "1gb"}}, {"config": {}}, RELOAD),
        ({"config": {"repl-backlog-size": "1gb"}}, {"config": {}}, UPGRADE),
        ({}, {"config": {"databases": "4"}}, UPGRADE),
        ({}, {"storage": {"size": "2Gi"}}, RELOAD),
        ({}, {"storage": {"className": "local"}}, RELOAD),
        ({}, {"storage": DISK}, f"{FIRST_REPLACED}, switchover e3, pair e4, remove e1"),
        (
            {"approveSwitchover": True},
            {"storage": DISK},
            f"{FIRST_REPLACED}, approve s1, switchover e3, pair e4, remove e1",
        ),
        ({"engines": 1}, {"storage": DISK}, "launch e2, pair e2, switchover e2, alone e2, remove e1"),
        ({}, {"datasets": {"pricing": PRICING}}, "load pricing"),
        (
            {},
            {"image": NEW, "datasets": {"pricing": PRICING | {"minEngineVersion": "9.1"}}},
            UPGRADE.replace("restart e1", "restart e1, load pricing"),
        ),
    ],
)
def test_the_steps_of_a_change(before, after, steps):
    plan = planned(outlook(entry(**before)), entry(**before | after))
    assert (gist(plan), plan.stops) == (steps, [])


def test_only_the_engine_in_the_cluster_with_a_new_class_is_replaced_and_it_stays_there():
    before = outlook(entry(), homes=("hub", "c2"))
    plan = planned(before, entry(perCluster={"hub": {"storage": DISK}}))
    (launch,) = (step for step in plan.steps if step.action == "launch")
    assert launch.text == f"s1-e3 with {OLD}, on a new volume of class disk, to replace s1-e1"
    assert (launch.cluster, plan.stops, plan.exposures) == ("hub", [], [])
    assert [step.subject for step in plan.steps if step.action == "remove"] == ["s1-e1"]


def test_with_no_place_for_a_replacement_no_engine_is_removed():
    plan = planned(outlook(entry()), entry(storage=DISK, constraints=[["pool", "IS", "none"]]))
    assert (gist(plan), [stop.reason for stop in plan.stops]) == ("set s1", ["NoPlace"])
    assert "s1-e2 stays until an engine of the storage class disk replaces it" in plan.stops[0].message


def test_a_sub_domain_comes_and_one_goes():
    plan = planned(outlook(entry(), homes=("hub", "c2")), entry("t", constraints=[["@cluster", "UNIQUE"]]))
    assert gist(plan) == "stop e1, remove e2, remove e1, launch t-e1, open t-e1, launch t-e2, pair t-e2"
    assert [step.cluster for step in plan.steps if step.action == "launch"] == ["c2", "hub"]
    assert (plan.stops, plan.exposures) == ([], [])


@pytest.mark.parametrize(
    ("durability", "words"), [("available", "has no standby"), ("strict", "refuses writes")]
)
def test_it_warns_of_the_time_without_a_standby(durability, words):
    plan = planned(outlook(entry(durability=durability)), entry(image=NEW, durability=durability))
    assert [(each.first, each.last) for each in plan.exposures] == [(1, 3), (5, 7)]
    assert f"! s1 {words} during steps 1-3 and 5-7. The last such stretch took 9 s." in plan_text(plan, [])


def test_with_three_engines_there_is_no_such_time():
    assert planned(outlook(entry(engines=3)), entry(image=NEW, engines=3)).exposures == []


def test_it_marks_the_switchover_to_a_later_format_and_the_approval_before_it():
    plan = planned(outlook(entry(image=EARLIER)), entry(image=LATER, approveSwitchover=True))
    assert gist(plan) == f"{STANDBY}, approve s1, {FORMER}"
    assert [step.action for step in plan.steps if step.irreversible] == ["switchover"]
    assert f"! Step 5 cannot be undone: the present image cannot read what {LATER} writes." in plan_text(
        plan, []
    )


def test_a_volume_that_grows_is_marked_and_no_value_of_a_setting_is_shown():
    plan = planned(outlook(entry()), entry(storage={"size": "2Gi"}, config={"maxmemory": "77mb"}))
    assert [step.subject for step in plan.steps if step.irreversible] == ["s1-e2", "s1-e1"]
    assert "s1-e2: config maxmemory; storage 1Gi to 2Gi" in (text := plan_text(plan, []))
    assert "77mb" not in text


@pytest.mark.parametrize(
    ("before", "after", "steps", "reason"),
    [
        (outlook(entry(image=LATER)), entry(image=EARLIER), "", "OtherFormat"),
        (outlook(entry(), homes=("hub", "c2"), away=["c2"]), entry(image=NEW), "", "AgentSilent"),
        (outlook(entry()), entry(engines=3, constraints=[["@cluster", "UNIQUE"]]), "set s1", "NoPlace"),
        (outlook(entry(), down=["s1-e2"]), entry(), "alone e1", "EngineDown"),
        (
            outlook(entry()),
            entry(datasets={"pricing": PRICING | {"from": {"configMap": "no"}}}),
            "",
            "DatasetFailed",
        ),
    ],
)
def test_it_says_where_a_change_would_get_stuck(before, after, steps, reason):
    plan = planned(before, after, missing_config_maps={"no"})
    assert (gist(plan), [each.reason for each in plan.stops]) == (steps, [reason])
    assert "s1 would get no further" in plan_text(plan, [])


def test_a_standby_that_is_down_is_cured_first():
    plan = planned(outlook(entry(), down=["s1-e2"]), entry(image=NEW))
    assert (gist(plan), plan.stops) == (UPGRADE, [])


def test_a_pause_is_a_step():
    before = outlook(entry(), annotations={names.PAUSED_ANNOTATION: "then"})
    assert gist(planned(before, entry(image=NEW))) == f"resume s1, {UPGRADE}"
    assert gist(planned(before, entry(image=OLD))) == ""


def test_like_sub_domains_are_shown_once_and_the_outlook_stays_as_it_was():
    before = outlook(*(entry(f"s{n}") for n in range(10, 40)))
    sent = msgspec.json.encode(before)
    plan = planned(msgspec.json.decode(sent, type=Outlook), *(entry(f"s{n}", NEW) for n in range(10, 40)))
    text = plan_text(plan, [])
    assert "and likewise in s11, s12, s13 and 26 more" in text
    assert "210 steps: 60 engine restarts, 30 switchovers." in text
    assert len(text.splitlines()) < 30


def test_hostile_text_is_not_obeyed():
    plan = planned(outlook(entry()), entry(config={"a\x1b[2J\nb": "1"}))
    assert "\x1b" not in plan_text(plan, ["\x1b]0;title\x07"])

"""The rules, under `promtool test rules`: each story says which alerts fire, minute by minute."""

import re

import pytest
import yaml

from tests.support.monitoring import DOCS, RULES, promtool, rules

DAY = 24 * 60
BLOCKER = "s1-e1 blocks the drain of n1: it is the only engine; add one"
WELL = {
    "subdomains": 1,
    "router_serving": 1,
    "subdomain_writable": 1,
    "subdomain_ready": 1,
    "subdomain_protected": 1,
    "subdomain_standbys_in_sync": 1,
    "subdomain_engines_wanted": 2,
    "subdomain_epoch": 1,
    "subdomain_paused": 0,
    "subdomain_set_aside": 0,
    'agent_connected cluster_name="b"': 1,
}
NO_WRITER = {"subdomain_writable": 0, "subdomain_ready": 0}
ALONE = {"subdomain_protected": 0, "subdomain_standbys_in_sync": 0, "subdomain_ready": 0}
SWITCHED = {"subdomain_epoch": 2}
ASIDE = {"subdomain_set_aside": 1}
AGENT_AWAY = {'agent_connected cluster_name="b"': 0}
REBOOTING = {'release_steps cluster_name="b",phase="os",state="InProgress"': 1}
HUB_REBOOTING = {'release_steps cluster_name="hub",phase="os",state="InProgress"': 1}
DRAIN = {f'subdomain_drain_blocked blocker="{BLOCKER}"': 1}


def waiting(reason):
    return {"subdomain_ready": 0, f'subdomain_waiting reason="{reason}"': 1}


def changed(kind, minute):
    return SWITCHED | {f'subdomain_last_change_timestamp_seconds kind="{kind}"': 60 * minute}


def stalled(reason):
    return waiting(reason) | {f'subdomain_stalled reason="{reason}"': 1}


def release_stalled(reason):
    return {f'release_waiting reason="{reason}"': 1, f'release_stalled reason="{reason}"': 1}


FAILED_OVER = changed("Failover", minute=6)
UNKNOWN = waiting("AgentSilent") | {"subdomain_writable": None, "subdomain_standbys_in_sync": None}
NEW_LEADER = [(2, None), (1, UNKNOWN | {'agent_connected cluster_name="b"': None})]
"""Two minutes without a leader, and one in which the next knows nothing yet."""

# Each part of a story lasts so many minutes, and differs so from WELL. Then: {alert: (from, until)}.
STORIES = {
    "at rest": ([(20, {}), *NEW_LEADER, (20, {})], {}),
    "a failover": (
        [(5, {}), (1, NO_WRITER | ALONE), (5, ALONE | FAILED_OVER), *NEW_LEADER, (15, FAILED_OVER)],
        {"Failover": (6, 21)},
    ),
    "a failover, and a switchover back": (
        [(6, {}), (1, FAILED_OVER), (20, changed("Switchover", minute=7))],
        {"Failover": (6, 21)},
    ),
    "a switchover": ([(6, {}), (5, changed("Switchover", minute=6))], {}),
    "data that is set aside until a person deletes it": (
        [(5, {}), (5, ASIDE), (2, None), (5, ASIDE), (5, {})],
        {"SetAside": (5, 17)},
    ),
    "a release with slow reboots": (
        [
            (5, {}),
            (12, ALONE | REBOOTING | waiting("EngineStarting")),
            (8, ALONE | REBOOTING | SWITCHED | AGENT_AWAY),
            (3, ALONE | SWITCHED | stalled("EngineStarting")),
            (20, SWITCHED),
        ],
        {},
    ),
    "no writer": (
        [(5, {}), (5, NO_WRITER), *NEW_LEADER, (5, NO_WRITER), (5, {})],
        {"NoWriter": (6, 18)},
    ),
    "no router": (
        [(5, {}), (3, {"router_serving": 0}), (3, {"router_serving": None}), (5, {})],
        {"NoRouter": (7, 11)},
    ),
    "a standby in a cluster that is cut off": (
        [(20, ALONE | {"subdomain_standbys_in_sync": None})],
        {"NoStandby": (15, 20)},
    ),
    "a slow reboot after an earlier failure": (
        [(3, release_stalled("Failed")), (15, {}), (8, AGENT_AWAY | REBOOTING), (5, {})],
        {},
    ),
    "a slow reboot of the hub's control plane": ([(3, HUB_REBOOTING), (8, None), (5, {})], {}),
    "a control plane that does not come back": (
        [(3, HUB_REBOOTING), (20, None), (3, {})],
        {"MastersAbsent": (18, 23)},
    ),
    "no standby": ([(5, {}), (8, ALONE), *NEW_LEADER, (10, ALONE), (5, {})], {"NoStandby": (20, 26)}),
    "a partner that is down": ([(20, {"subdomain_standbys_in_sync": 0})], {"NoStandby": (15, 20)}),
    "one engine by choice": ([(20, ALONE | {"subdomain_engines_wanted": 1})], {}),
    "a stall whose wait a new leader begins again": (
        [
            (12, stalled("CatchingUp")),
            *NEW_LEADER,
            (10, waiting("CatchingUp")),
            (3, stalled("CatchingUp")),
            (5, {}),
        ],
        {"RolloutStalled": (10, 28)},
    ),
    "a failed release": (
        [(6, release_stalled("Failed")), *NEW_LEADER, (6, release_stalled("Failed")), (10, {})],
        {"ReleaseStalled": (10, 20)},
    ),
    "a silent agent": (
        [
            (2, AGENT_AWAY | UNKNOWN),
            *NEW_LEADER,
            (20, AGENT_AWAY | UNKNOWN | stalled("AgentSilent")),
            (5, {}),
        ],
        {"AgentSilent": (5, 25)},
    ),
    "an agent that does not come back from a reboot": (
        [(10, AGENT_AWAY | REBOOTING), (8, AGENT_AWAY | REBOOTING | release_stalled("AgentSilent"))],
        {"AgentSilent": (15, 18)},
    ),
    "a blocked drain": ([(8, DRAIN), *NEW_LEADER, (9, DRAIN), (10, {})], {"DrainBlocked": (15, 25)}),
    "a drain that waits for a catch-up": ([(8, DRAIN), (15, {})], {}),
    "WAL that piles up": ([(20, {'engine_ailments engine="s1-e1"': 1})], {"EngineAiling": (15, 20)}),
    "a quiet watch": ([(15, {"watch_age_seconds": 35})], {}),
    "a deaf watch": ([(15, {"watch_age_seconds": 200})], {"WatchSilent": (10, 15)}),
    "no masters": ([(5, {}), (10, None), (5, {})], {"MastersAbsent": (10, 15)}),
    "a pause over lunch": (
        [(60, stalled("Paused") | {"subdomain_paused": 1, "release_paused": 1}), (9, {})],
        {},
    ),
    "an approval over lunch": ([(30, stalled("AwaitingApproval")), (30, stalled("OneWayDoor")), (9, {})], {}),
    "a paused release, and one behind it": (
        [(30, release_stalled("Paused") | release_stalled("Queued"))],
        {},
    ),
    "a standby that fails during a pause": (
        [(12, stalled("EngineDown") | {"subdomain_paused": 1})],
        {"RolloutStalled": (10, 12)},
    ),
    "forgotten pauses": (
        [(600, PAUSES := {"subdomain_paused": 1, "release_paused": 1}), *NEW_LEADER, (DAY - 600, PAUSES)],
        {"RolloutPaused": (DAY, DAY + 3), "ReleasePaused": (DAY, DAY + 3)},
    ),
    "a forgotten approval": (
        [(600, waiting("OneWayDoor")), *NEW_LEADER, (DAY - 600, stalled("AwaitingApproval"))],
        {"RolloutPaused": (DAY, DAY + 3)},
    ),
}


def series(parts, namespace):
    """Two samples a minute, from another pod after each gap."""
    steps, leader = [], 0
    for minutes, changes in parts:
        leader += changes is None
        said = {"router_serving": 1} if changes is None else WELL | changes
        now = {(key, leader): value for key, value in said.items()}
        steps += [now] * 2 * minutes
    for key, pod in {each for step in steps for each in step}:
        name, _, labels = key.partition(" ")
        subject = {"subdomain": 'subdomain="s1",', "engine": 'subdomain="s1",', "release": 'release="r",'}
        labels = f'namespace="{namespace}",pod="masters-{pod}",{subject.get(name.split("_")[0], "")}{labels}'
        values = ("stale" if (value := step.get((key, pod))) is None else str(value) for step in steps)
        yield {"series": f"underway_{name}{{{labels}}}", "values": " ".join(values)}


def unit_test(parts, firing):
    """A neighbour with the same names is well all the time, and must neither fire nor hide anything."""
    minutes = sum(each for each, _ in parts)

    def expectation(minute):
        alerts = (name for name, (start, end) in firing.items() if start <= minute < end)
        return {
            "expr": 'count by (alertname, namespace) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [
                {"labels": f'{{alertname="Underway{each}",namespace="a"}}', "value": 1} for each in alerts
            ],
        }

    return {
        "interval": "30s",
        "input_series": [*series(parts, "a"), *series([(minutes, {})], "neighbour")],
        "promql_expr_test": [expectation(minute) for minute in range(max(0, minutes - 70), minutes)],
    }


def run(folder, test, every="30s"):
    file = folder / "test.yaml"
    file.write_text(
        yaml.dump(
            {"rule_files": [str(RULES)], "evaluation_interval": every, "tests": [test]},
            Dumper=yaml.CSafeDumper,
        )
    )
    promtool("test", "rules", file)


@pytest.mark.programs
@pytest.mark.parametrize("story", STORIES)
def test_alerts_fire_when_they_should_and_only_then(story, tmp_path):
    parts, firing = STORIES[story]
    # A whole day takes promtool too long at the usual pace.
    run(tmp_path, unit_test(parts, firing), "4m" if sum(minutes for minutes, _ in parts) > DAY else "30s")


@pytest.mark.programs
def test_the_alert_on_a_drain_names_the_blocker_and_the_remedy(tmp_path):
    alert = {
        "exp_labels": {"severity": "warning", "namespace": "a", "subdomain": "s1", "blocker": BLOCKER},
        "exp_annotations": {
            "summary": "s1 in a holds up a drain",
            "description": BLOCKER,
            "runbook": "docs/runbooks.md#underwaydrainblocked",
        },
    }
    check = {"eval_time": "16m", "alertname": "UnderwayDrainBlocked", "exp_alerts": [alert]}
    run(tmp_path, unit_test([(20, DRAIN)], {"DrainBlocked": (15, 20)}) | {"alert_rule_test": [check]})


@pytest.mark.programs
def test_metrics_that_never_came_are_missed_too(tmp_path):
    check = {"expr": "count by (alertname) (ALERTS)", "eval_time": "6m"}
    check["exp_samples"] = [{"labels": '{alertname="UnderwayMastersAbsent"}', "value": 1}]
    run(tmp_path, {"interval": "30s", "promql_expr_test": [check]})


@pytest.mark.programs
def test_the_rules_are_valid():
    promtool("check", "rules", "--lint-fatal", RULES)


def test_every_alert_has_a_story_a_runbook_and_a_row_in_the_manual():
    alerts = {rule["alert"]: rule for rule in rules() if "alert" in rule}
    assert alerts.keys() == {f"Underway{name}" for _, firing in STORIES.values() for name in firing}
    assert alerts.keys() == set(re.findall(r"^### (Underway\w+)$", (DOCS / "runbooks.md").read_text(), re.M))
    for name, rule in alerts.items():
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{name.lower()}"
        assert f"#{name.lower()}) | {rule['labels']['severity']} |" in (DOCS / "monitoring.md").read_text()

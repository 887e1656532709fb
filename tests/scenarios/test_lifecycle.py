"""Install, change and uninstall, under load."""

import json
import re
import shlex
from dataclasses import asdict

import pytest

from tests.support.checkout import ROOT
from tests.support.credentials import entries
from tests.support.plans import plan_of, until_all_happened, watch_events
from tests.support.site import NEW, OLD, in_order, subdomain
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = pytest.mark.lab


def restart_of(engine):
    reasons = ("Updated", "StopSucceeded", "ChildrenApplied", "PodsRunning", "StartSucceeded")
    return [("s1", "PermitGranted"), *((engine, reason) for reason in reasons), ("s1", "PermitReturned")]


def runs(site, engine, image):
    return site.driver.IMAGES[image].endswith(f":{site.direct(engine).version()}")


def test_install_brings_engines_up_one_at_a_time(site):
    story = site.story()
    site.apply(subdomain(), flags=["--wait"])
    assert site.condition("topology", "underway", "Ready")["status"] == "True", "helm --wait returned early"

    until(lambda: ("s1", "Paired") in story(), "the Events")
    start = ("Created", "ChildrenApplied", "PodsRunning", "StartSucceeded")
    until(lambda: ("s1-e2", "StartSucceeded") in story(), "the starter's result")
    in_order(story(), *((engine, reason) for engine in ("s1-e1", "s1-e2") for reason in start))
    # An engine may answer, and be opened, before its starter's result is in.
    in_order(story(), ("s1-e1", "PodsRunning"), ("s1", "Opened"), ("s1-e2", "Created"))
    assert site.ask("wait") == {"ready": True}
    (found,) = site.ask("status")["subdomains"]
    assert (found["name"], found["active"], found["epoch"]) == ("s1", "s1-e1", 1)
    assert found["driver"] == site.driver.NAME
    assert [(e["name"], e["role"], e["cluster"]) for e in found["engines"]] == [
        ("s1-e1", "active", "hub"),
        ("s1-e2", "standby", "hub"),
    ]
    assert len({engine["node"] for engine in found["engines"]}) == 2
    assert all(engine["age_s"] is not None for engine in found["engines"])
    login = {name: value for name, value in asdict(site.target()).items() if name != "trust"}
    assert site.ask("connect", "s1") == login | {
        "dns": f"s1.{site.namespace}.svc",
        "read_dns": f"s1-read.{site.namespace}.svc",
        "authority": entries(site)["ca.crt"],
    }


def plan_pause_and_approve(site):
    """An upgrade, with all that a person can do on the way."""
    (active, standby), uids = site.pair(), site.pod_uids()
    new, events = subdomain(image=NEW, approveSwitchover=True), watch_events(site)
    assert site.ask("pause") == {"subdomains": ["s1"], "paused": True}
    versions = site.kubectl("get", "topologies,engines,secrets", "-o", GENERATIONS).stdout
    plan = plan_of(site, site.values_for(new), "-o", "json")
    assert site.kubectl("get", "topologies,engines,secrets", "-o", GENERATIONS).stdout == versions
    assert [each["action"] for each in json.loads(plan.stdout)["steps"]][:5:4] == ["resume", "approve"]
    assert json.loads(plan.stdout)["exposures"] == []

    site.apply(new)
    assert site.until_waiting("Paused")["next"] == "underway resume s1"
    assert site.pod_uids() == uids
    site.underway("resume", "s1")
    assert site.until_waiting("AwaitingApproval")["next"] == "underway approve s1"
    assert runs(site, active, OLD) and runs(site, standby, NEW)
    assert site.record()["partner"]["engine"] == site.ask("status")["subdomains"][0]["spare"] == "s1-e3"
    assert site.ask("approve") == {"approved": [active]}
    site.wait()
    until_all_happened(plan, events)


def test_upgrade_and_rollback_take_the_standby_first_and_switch_once(site):
    """The upgrade has a spare, and the rollback has none."""
    site.deploy(subdomain(image=OLD, spare="never"))
    watch = site.start("kubectl", "-n", site.namespace, "get", "topology", "--watch", "-o", WATCHED)
    changes = {
        NEW: lambda: plan_pause_and_approve(site),
        OLD: lambda: site.helm("rollback", "underway"),
    }
    with watch, site.losing_nothing():
        try:
            for image, change in changes.items():
                active, standby = site.pair()
                story = site.story()
                change()
                site.wait()
                until(lambda story=story: story().count(("s1", "PermitReturned")) >= 2, "the Events")
                first = "s1", "SpareAdded" if image == NEW else "Alone"
                in_order(story(), first, *restart_of(standby), ("s1", "Switched"), *restart_of(active))
                assert (("s1", "Alone") in story()) == (image == OLD)
                assert story().count(("s1", "Switched")) == 1
                assert site.pair() == (standby, active)
                assert runs(site, active, image) and runs(site, standby, image)
        finally:
            watch.terminate()
        seen = set(watch.stdout.read().splitlines())
    assert seen == {"True False False", "True True False"}, "Available, Progressing and Stalled"
    assert site.status()["lastUnprotectedSeconds"] > 0
    assert site.names("pvc") == ["s1-e1", "s1-e2"]


GENERATIONS = "jsonpath={.items[*].metadata['name', 'generation']}"
WATCHED = (
    "jsonpath="
    + " ".join(
        f'{{.status.conditions[?(@.type=="{type_}")].status}}'
        for type_ in ("Available", "Progressing", "Stalled")
    )
    + '{"\\n"}'
)


@pytest.mark.soak
def test_configuration_resources_and_storage_take_the_same_path(site):
    site.deploy(subdomain())
    config = {name: given for name, (given, _) in site.driver.SETTINGS.items()}
    shown = {name: text for name, (_, text) in site.driver.SETTINGS.items()}
    settings = {"config": config, "resources": {"requests": {"cpu": 0.01}}, "storage": {"size": "2Gi"}}
    with site.losing_nothing():
        site.deploy(subdomain(**settings))
    for engine, pod in site.engine_pods().items():
        assert site.direct(engine, operator=True).settings(*config) == shown
        assert pod["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "10m", "memory": "128Mi"}
        assert site.get("pvc", engine)["spec"]["resources"]["requests"]["storage"] == "2Gi"

    revision = len(json.loads(site.helm("history", "underway", "-o", "json").stdout))
    refusal = site.apply(subdomain(**settings | {"storage": {"size": "1500Mi"}}), check=False)
    assert "topology.subdomains[0].storage.size: storage cannot shrink" in refusal.stderr
    forgotten = site.helm(
        "upgrade", "underway", chart_folder(), "--set", "hooks.deadlineSeconds=99", check=False
    )
    assert "would stop every sub-domain" in forgotten.stderr
    assert len(json.loads(site.helm("history", "underway", "-o", "json").stdout)) == revision

    # Take the site back to the default size for the other tests, which only erasing the data can do.
    site.deploy()
    site.kubectl("delete", "pvc,secret", "-l", "underway.dev/subdomain=s1")


@pytest.mark.soak
def test_engines_and_subdomains_come_and_go(site):
    site.deploy(subdomain())
    site.switch_over()
    active = site.pair()[0]
    with site.losing_nothing():
        site.deploy(subdomain(engines=3), subdomain("s2", engines=1))
        assert site.names("engines") == ["s1-e1", "s1-e2", "s1-e3", "s2-e1"]
        assert site.direct(active, operator=True).confirmers() == 1
        site.client("s2").set("kept", "yes")

        assert site.ask("switchover", "s1", "--to", "s1-e3")["active"] == "s1-e3"
        site.deploy(subdomain(engines=1))
        assert site.names("engines") == ["s1-e3"], "scaling down removes standbys, not the active"
        assert site.names("subdomains") == ["s1"]
        assert site.get("service", "s2") is None

        site.deploy(subdomain(), subdomain("s2", engines=1))
    assert site.client("s2").get("kept") == "yes"


@pytest.mark.soak
def test_a_single_engine_is_upgraded_while_its_clients_wait(site):
    site.deploy(subdomain(), subdomain("s2", engines=1))
    with site.drill("s2") as drill:
        site.deploy(subdomain(), subdomain("s2", NEW, engines=1))
        drill.lap()
        result = drill.finish()
    assert result.lost == 0
    assert runs(site, "s2-e1", NEW)


def test_uninstall_keeps_the_data_and_a_new_install_adopts_it(site):
    site.deploy(subdomain())
    if site.pair()[0] == "s1-e1":
        site.switch_over()
    (active, standby), before, epoch = site.pair(), site.target(), site.record()["epoch"]
    story = site.story()
    with site.drill() as drill:
        site.helm("uninstall", "underway", "--wait")
        drill.stop_writing()

        removal = ("StopSucceeded", "ChildrenRemoved", "RolesStopped")
        engines = [(engine, reason) for engine in (standby, active) for reason in removal]
        in_order(story(), ("s1", "Stopped"), *engines, ("s1", "RolesStopped"), ("underway", "Removed"))
        assert site.names("underway,statefulsets,services,deployments") == []
        assert {active, standby} <= set(site.names("pvc"))

        site.deploy(subdomain())
        result = drill.finish(site.target())
    assert result.acknowledged > 0
    assert result.lost == 0
    assert (site.pair(), site.record()["epoch"]) == ((active, standby), epoch)
    assert site.target().password == before.password


@pytest.mark.soak
def test_a_person_chooses_where_the_record_and_the_volumes_disagree(site):
    site.deploy(subdomain())
    active, standby = site.pair()
    site.client().set("precious", "yes")
    site.deploy()
    site.kubectl("delete", "pvc", active)

    site.apply(subdomain())
    until(lambda: site.get("subdomain", "s1"), "the Subdomain")
    assert "underway failover s1" in site.until_waiting("ChoiceNeeded")["next"]
    shown = site.underway("failover", "s1", "--to", standby, check=False)
    assert shown.returncode == 1
    assert f"{active} is blank" in shown.stderr
    site.underway("failover", "s1", "--to", standby, "--accept-loss")
    site.wait()
    assert site.client().get("precious") == "yes"
    assert site.pair() == (standby, active)


@pytest.mark.soak
def test_volumes_are_not_passed_over_where_the_record_is_lost(site):
    site.deploy(subdomain())
    site.client().set("precious", "still")
    first, last = sorted(site.pair())
    site.deploy()
    site.kubectl("delete", f"pvc/{first}", "secret/s1-credentials")

    site.apply(subdomain())
    until(lambda: site.get("subdomain", "s1"), "the Subdomain")
    site.until_waiting("ChoiceNeeded")
    site.underway("failover", "s1", "--to", last, "--accept-loss")
    site.wait()
    assert site.client().get("precious") == "still"


@pytest.mark.soak
def test_starting_over_as_the_runbook_says(site):
    site.deploy(subdomain(image=NEW))
    site.client().set("kept", "yes")
    # So that the routes have higher revisions than the new record will reach.
    for _ in range(5):
        site.switch_over()
    site.wait()
    active, standby = site.pair()
    # Nothing may take it down in order.
    site.kubectl("scale", "deployment/underway-masters", "--replicas=0")
    until(lambda: not site.list("pods", "underway.dev/component=masters"), "the masters to stop")
    site.kubectl("delete", "subdomain/s1", "--wait=false")
    runbook = (ROOT / "docs/runbooks.md").read_text().partition("## Starting over")[2]
    for line in runbook.split("```")[1].splitlines()[1:]:
        named = re.sub("s1-e[12]", lambda found: active if found[0] == "s1-e1" else standby, line)
        site.kubectl(*shlex.split(named)[1:])
    site.apply(subdomain(image=NEW))
    site.until_waiting("ChoiceNeeded")
    site.underway("failover", "s1", "--to", active, "--accept-loss")
    site.wait()
    assert site.client().get("kept") == "yes"
    assert site.reader().get("kept") == "yes"

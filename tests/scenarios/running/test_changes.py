"""Changes of the values that restart no engine. They have a sub-domain of their own."""

import json

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

S = "changed"


def both(**settings):
    return subdomain(image=NEW), subdomain(S, NEW, **settings)


def test_strict_takes_no_write_without_its_standby(site):
    site.deploy(*both(durability="strict"))
    pair, client = site.pair(S), site.client(S)
    with site.faulty("cut", pair[1]):
        until(lambda: site.condition("subdomain", S, "Available")["reason"] == "WritesRefused", "status")
        assert not client.takes_writes()
    site.until_well(S)
    assert client.takes_writes()
    assert site.pair(S) == pair


@pytest.mark.soak
def test_the_class_that_the_volumes_have_can_be_named(site):
    if not site.get("subdomain", S):
        site.deploy(*both())
    before = site.pod_uids(), site.record(S)["epoch"]
    site.deploy(*both(storage={"className": "local"}))
    assert site.get("engine", f"{S}-e1")["spec"]["storage"]["className"] == "local"
    assert (site.pod_uids(), site.record(S)["epoch"]) == before


@pytest.mark.only_on("valkey")
def test_a_setting_changes_while_the_engines_run_and_a_bad_one_changes_nothing(site):
    if not site.get("subdomain", S):
        site.deploy(*both())
    (active, standby), pods = site.pair(S), site.pod_uids()

    def in_force():
        engines = (site.direct(each, operator=True) for each in (active, standby))
        return [(each.process(), each.settings("timeout")["timeout"]) for each in engines]

    before = in_force()
    site.deploy(*both(config={"timeout": 900}))
    changed = in_force()
    assert changed == [(process, "900") for process, _ in before]

    site.apply(*both(config={"timeout": 800, "maxmemory": "lots"}))
    refusal = f"{standby}: config.maxmemory: the engine refuses this value"
    until(lambda: refusal in site.status(S).get("waiting", {}).get("message", ""), "status to name it")
    assert in_force() == changed
    for engine in active, standby:
        assert 'timeout \\"900' in json.dumps(site.get("statefulset", engine)["spec"]["template"])

    site.deploy(*both())
    assert (in_force(), site.pod_uids()) == (before, pods)


@pytest.mark.soak
def test_scaling_up_and_down_loses_nothing_and_keeps_the_active(site):
    if not site.get("subdomain", S):
        site.deploy(*both())
    with site.losing_nothing(S):
        site.deploy(*both(engines=3))
        site.switch_over(S, f"{S}-e3")
        site.deploy(*both(engines=1))
    assert [each for each in site.names("engines") if each.startswith(S)] == [f"{S}-e3"]


def test_the_volume_of_the_only_engine_grows_while_it_runs(site):
    site.deploy(*both(engines=1))
    before = site.pod_uids(), site.record(S)["revision"], site.client(S).process()
    site.deploy(*both(engines=1, storage={"size": "2Gi"}))
    claim = site.record(S)["active"]["engine"]
    until(lambda: site.get("pvc", claim)["status"]["capacity"] == {"storage": "2Gi"}, "the volume to grow")
    assert (site.pod_uids(), site.record(S)["revision"], site.client(S).process()) == before


def on_class(name):
    return subdomain(image=NEW), subdomain("moved", NEW, storage={"size": "512Mi", "className": name})


@pytest.mark.soak
def test_a_new_class_replaces_the_engines_and_one_that_does_not_exist_loses_nothing(site):
    site.deploy(*on_class("local"))
    epoch = site.record("moved")["epoch"]
    with site.losing_nothing("moved"):
        site.apply(*on_class("fats"))
        lacking = "moved-e3 has no volume: the storage class fats does not exist"
        until(
            lambda: lacking in site.status("moved").get("waiting", {}).get("message", ""), "status to say so"
        )
        site.deploy(*on_class("disk"))
    record, claims = site.record("moved"), site.list("pvc", "underway.dev/subdomain=moved")
    assert (record["members"], record["epoch"]) == (["moved-e3", "moved-e4"], epoch + 1)
    assert [each["spec"]["storageClassName"] for each in claims] == ["local", "local", "disk", "disk"]
    assert site.condition("subdomain", "moved", "Protected")["status"] == "True"


@pytest.mark.soak
@pytest.mark.only_on("valkey")
def test_a_restart_cures_a_bad_first_setting_and_brings_back_an_unknown_default(site):
    def tuned(**config):
        return subdomain(image=NEW), subdomain("tuned", NEW, engines=1, config=config)

    def backlog():
        return site.direct("tuned-e1", operator=True).settings("repl-backlog-size")["repl-backlog-size"]

    site.apply(*tuned(**{"repl-backlog-size": "lots"}))
    site.until_waiting("KeepsExiting", "tuned")
    site.apply(*tuned(**{"repl-backlog-size": "77777"}))
    site.until_well("tuned")
    assert backlog() == "77777"
    site.deploy(*tuned())
    assert backlog() == str(10 * 2**20)

"""A cluster goes: in order, by the deletion of its agent, or for good. Each test has it join again."""

import contextlib
import json
import os
import signal
import threading

import pytest

from tests.support.hub_site import spread, until_cluster
from tests.support.shop import Shop
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = [pytest.mark.lab, pytest.mark.soak]

MEMBERS_FIRST = [["@cluster", "UNIQUE"]]


def back_in_the_members(hub, cluster, *flags):
    hub.underway("join", cluster, *flags)
    stray = next((engine for engine, home in hub.homes().items() if home == "hub"), None)
    if stray and hub.record()["active"]["engine"] == stray:
        hub.switch_over()
    if stray:
        hub.deploy(spread(engines=1))
        hub.kubectl("delete", "pvc", stray)
    hub.deploy(spread())


def test_leave_moves_the_active_out_after_a_replacement_is_in_sync(hub):
    hub.deploy(spread(constraints=MEMBERS_FIRST))
    active = hub.pair()[0]
    there, story = hub.site_of(active), hub.story()
    with hub.losing_nothing():
        left = hub.ask("leave", there.cluster)["left"]
        hub.wait()
    assert {f"PersistentVolumeClaim {active}", "Secret s1-credentials"} <= set(left)
    assert (len(hub.homes()), there.cluster in hub.homes().values()) == (2, False)
    reasons = [reason for _, reason in story()]
    assert reasons.index("EngineAdded") < reasons.index("Switched") < reasons.index("EngineRemoved")
    assert there.names("engines,statefulsets,deployments,services") == []
    assert there.cluster not in hub.names("uwc")
    back_in_the_members(hub, there.cluster)


@contextlib.contextmanager
def binding_all_along(shop):
    made, done = [], threading.Event()

    def bind():
        while len(made) < 200 and not done.wait(0.2):
            shop.bind(name := f"late-{len(made)}")
            made.append(name)

    thread = threading.Thread(target=bind)
    thread.start()
    try:
        yield made
    finally:
        done.set()
        thread.join()


def test_a_termination_takes_no_new_work_survives_a_kill_and_lets_go_last(hub, tmp_path):
    hub.deploy(spread())
    active = hub.pair()[0]
    there = hub.site_of(active)
    (values := tmp_path / "values.yaml").write_text("member: {bindings: true}")
    hub.underway("join", there.cluster, "-f", values)
    shop = Shop(there)
    hub.deploy(spread(bindableFrom=[shop.namespace]))
    original = shop.workload("web")
    shop.bind(workload={"name": "web"})
    spec = {"subdomain": {"name": "s1", "namespace": hub.namespace}}
    about = {"apiVersion": "underway.dev/v1alpha1", "kind": "Binding", "spec": spec}
    items = [about | {"metadata": {"name": f"early-{number}"}} for number in range(49)]
    shop.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    def secrets():
        return set(shop.kubectl("get", "secrets", "-o", "jsonpath={.items[*].metadata.name}").stdout.split())

    until(lambda: len(secrets()) == 50 and shop.is_bound("web"), "all to be bound")
    pods = there.pod_uids()
    there.kubectl("rollout", "restart", "deployment/underway-agent")
    there.kubectl("rollout", "status", "deployment/underway-agent")
    hub.until_well()
    assert (len(secrets()), there.pod_uids()) == (50, pods)

    # With the hub away it can only wait, which leaves time to look at it.
    with Witness(hub):
        with hub.faulty("cut", "c1"):
            there.kubectl("delete", "deployment/underway-agent", "--wait=false")
            until(lambda: "terminating" in there.kubectl("logs", there.leader("agent")).stdout, "it to begin")
            shop.bind("first")
            assert "terminating" in shop.until_said("NotBindable", "first")
            shop.kubectl("delete", "uwb", "early-0", "--timeout=30s")
            assert len(secrets()) == 49
            leader = there.process_of(there.leader("agent"))
            watch = there.start(
                "kubectl", "-n", shop.namespace, "get", "secrets", "--watch-only", "-o", "name"
            )
        with binding_all_along(shop) as late:
            with watch:
                try:
                    assert watch.stdout.readline(), "the first Secret goes"
                    os.kill(leader, signal.SIGKILL)
                finally:
                    watch.kill()
            assert secrets(), "it was killed in mid-cleanup"
            there.kubectl("wait", "deployment/underway-agent", "--for=delete", "--timeout=180s")
    assert late
    bindings = json.loads(shop.kubectl("get", "uwb", "-o", "json").stdout)["items"]
    assert [each["metadata"]["name"] for each in bindings if each["metadata"].get("finalizers")] == []
    events = shop.kubectl(
        "get", "events", "-o", "jsonpath={.items[?(@.reason=='Bound')].involvedObject.name}"
    )
    assert (secrets(), shop.template("web"), events.stdout) == (set(), original, "store")
    assert there.names("engines,statefulsets") == []
    assert active in there.names("pvc")
    assert there.cluster not in hub.homes().values()
    assert hub.client().takes_writes()
    there.kubectl("delete", "namespace", shop.namespace, "--wait=false")
    back_in_the_members(hub, there.cluster)


def test_a_cluster_that_is_gone_is_forgotten_and_gets_nothing_when_it_returns(hub):
    hub.deploy(spread())
    active, standby = hub.pair()
    there = hub.site_of(standby)
    assert "underway leave" in hub.underway("forget", there.cluster, check=False).stderr
    with hub.faulty("cut", there.cluster):
        until_cluster(hub, there.cluster, "AgentSilent")
        hub.apply()
        assert f"agent of {there.cluster} " in hub.until_waiting("AgentSilent")["message"]
        assert f"Engine and PersistentVolumeClaim {standby}" in hub.ask("forget", there.cluster)["left"]
        hub.wait()
        assert hub.names("subdomains") == []
    hub.deploy(spread(engines=1))
    until(
        lambda: "does not accept" in there.kubectl("logs", there.leader("agent")).stdout, "its refusal", 60, 1
    )
    assert (hub.record()["members"], there.names("engines")) == ([active], [standby])
    assert f"leave {there.cluster} --force" in hub.underway("join", there.cluster, check=False).stderr
    assert f"PersistentVolumeClaim {standby}" in hub.ask("leave", there.cluster, "--force")["left"]
    until(lambda: there.names("engines,statefulsets") == [], "the leftovers to go")
    back_in_the_members(hub, there.cluster)

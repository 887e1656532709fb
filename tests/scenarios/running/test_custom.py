"""A user's own engine of two components, under load."""

import contextlib

import pytest

from tests.scenarios.running.charging import (
    NAME,
    Debits,
    charging,
    provide_source,
    stall_publisher,
)
from tests.support.site import in_order
from tests.support.waiting import until

pytestmark = pytest.mark.lab

E1, E2 = f"{NAME}-e1", f"{NAME}-e2"
FIRST, SECOND = charging(recovery="dry-run"), charging(config={"EDITION": "2"})


@pytest.fixture(scope="module", autouse=True)
def _source(shared_site):
    provide_source(shared_site)


@contextlib.contextmanager
def losing_nothing(site, of="acknowledged"):
    with Debits(site.target(NAME)) as debits:
        debits.go_on()
        yield
        debits.go_on()
    assert debits.missing(getattr(debits, of)) == []
    assert debits.refused_connections == 0


def story(site):
    """A function that returns (object, message) for each of our Events since this call, in order."""

    def events():
        return sorted(
            site.list("events", "app.kubernetes.io/managed-by=underway"), key=lambda e: e["eventTime"]
        )

    before = {each["metadata"]["name"] for each in events()}
    return lambda: [
        (each["involvedObject"]["name"], each["message"])
        for each in events()
        if each["metadata"]["name"] not in before
    ]


def starts(engine):
    return [(engine, "started processing"), (engine, "started publishing")]


def until_started(told, engine):
    """Events are sent a moment after what they tell of."""
    until(lambda: (engine, "started publishing") in told(), f"{engine}'s companion to start", every_s=0.3)


def stops(engine):
    return [(engine, "stopping publishing"), (engine, "stopping processing"), (engine, "stopped the engine")]


def pods(site):
    return {
        each["metadata"]["name"]: each["metadata"]["uid"] for each in site.list("pods", "underway.dev/part")
    }


def until_stuck(site, engine):
    stuck = f"the publishing component of {engine} is behind and has not moved for 20 s"
    until(lambda: stuck in site.condition("subdomain", NAME, "Healthy")["message"], stuck, every_s=0.5)


def test_a_start_in_order_a_switchover_a_kill_a_lost_companion_and_a_stuck_publisher(site):
    """In one test, so that the others happen while the sync check's window fills."""
    told = story(site)
    site.deploy(FIRST)
    until_started(told, E2)
    in_order(told(), *starts(E1), *starts(E2))
    before = pods(site)
    stall_publisher(site, E1)

    with losing_nothing(site):
        site.switch_over(NAME)
    assert site.pair(NAME) == (E2, E1)
    assert '"account"' in site.kubectl("logs", f"{E2}-publishing-0", "--tail=5").stdout

    with losing_nothing(site, of="confirmed"):
        site.fault("kill", E2)
        until(lambda: site.record(NAME)["active"]["engine"] == E1, "the failover", every_s=0.3)

    told = story(site)
    site.kubectl("delete", "pod", f"{E2}-publishing-0")
    until_started(told, E2)
    assert len(site.get("engine", E2)["status"]["losses"]) == 1
    assert [name for name, uid in pods(site).items() if uid != before[name]] == [f"{E2}-publishing-0"]
    until_stuck(site, E1)


@pytest.mark.soak
def test_an_upgrade_takes_the_standby_first_and_stops_components_in_reverse(site):
    site.deploy(FIRST)
    told, (active, standby) = story(site), site.pair(NAME)
    with losing_nothing(site):
        site.deploy(SECOND)
    until_started(told, active)
    in_order(told(), *stops(standby), *starts(standby), *stops(active), *starts(active))
    for pod in site.list("pods", "underway.dev/part"):
        assert {"name": "EDITION", "value": "2"} in pod["spec"]["containers"][0]["env"]
    assert not site.get("engine", active)["status"].get("losses"), "a planned stop is no loss"
    assert (active, "its pod does not run") not in told()
    tasks = {f"engine-{task}-{engine}" for task in ("starter", "stopper") for engine in (E1, E2)}
    assert tasks & set(site.names("jobs")) == (tasks if site.layout == "isolated" else set())


@pytest.mark.soak
def test_a_deposed_engines_data_is_set_aside_and_a_stuck_publisher_is_recovered(site):
    site.deploy(SECOND)
    told, (old, new) = story(site), site.pair(NAME)
    stray = """echo '{"history": "stray"}' >>/data/journal"""
    stall_publisher(site, new)
    site.kubectl("exec", f"{old}-0", "--", "sh", "-c", stray)
    site.fault("kill", old)
    until(lambda: site.record(NAME)["active"]["engine"] == new, "the failover", every_s=0.3)
    with losing_nothing(site):
        until_stuck(site, new)
        until_started(told, new)
    in_order(told(), *stops(new), *starts(new))
    assert site.record(NAME)["active"]["engine"] == old
    found = site.shell(old, "grep -l stray /data/journal /data/set-aside*/journal").split()
    assert found
    assert "/data/journal" not in found


@pytest.mark.soak
def test_a_template_that_the_api_server_refuses_stops_nothing_and_is_rolled_back(site):
    site.deploy(SECOND)
    before, faulty = pods(site), charging(config={"EDITION": "3"})
    faulty["custom"]["components"][1]["template"]["spec"]["containers"][0]["comand"] = ["true"]
    with losing_nothing(site):
        site.apply(faulty)
        until(lambda: "comand" in site.status(NAME).get("waiting", {}).get("message", ""), "the cause")
        assert pods(site) == before
        site.helm("rollback", "underway")
        site.wait()
    assert pods(site) == before

    moved = charging()
    moved["custom"]["selfFenceSeconds"] = 3
    assert "custom.selfFenceSeconds: it cannot change" in site.apply(moved, check=False).stderr
    change = '[{"op": "replace", "path": "/spec/subdomains/0/custom/port", "value": 9}]'
    refusal = site.kubectl("patch", "topology", "underway", "--type=json", "-p", change, check=False)
    assert "the port cannot change" in refusal.stderr


@pytest.mark.soak
def test_scaling_a_reseed_and_a_change_of_the_components(site):
    site.deploy(SECOND)
    alone = charging(config={"EDITION": "2"})
    del alone["custom"]["components"][1]
    with losing_nothing(site):
        site.deploy(SECOND | {"engines": 3})
        told, standby = story(site), site.pair(NAME)[1]
        site.underway("reseed", standby)
        site.wait()
        until_started(told, standby)
        in_order(told(), *stops(standby), (standby, "erased its data, to be reseeded"), *starts(standby))
        site.deploy(alone)
        assert len(pods(site)) == len(site.list("statefulsets", "underway.dev/part")) == 2


@pytest.mark.soak
def test_a_drain_and_a_deletion_of_the_actives_pod_are_switchovers(site):
    site.deploy(SECOND)
    old, new = site.pair(NAME)
    eviction = (
        f'{{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{old}-publishing-0"}}}}'
    )
    path = f"/api/v1/namespaces/{site.namespace}/pods/{old}-publishing-0/eviction"
    assert "budget" in site.kubectl("create", "--raw", path, "-f", "-", stdin=eviction, check=False).stderr
    node = site.node_of(f"{old}-publishing-0")
    with losing_nothing(site):
        try:
            # A router would wait for the writer, since a custom engine does not say when that is idle.
            site.kubectl("drain", node, "--timeout=150s", "--pod-selector=underway.dev/component!=router")
        finally:
            site.kubectl("uncordon", node)
        site.until_well(NAME)
        assert site.pair(NAME) == (new, old)
        assert not site.get("engine", old)["status"].get("losses"), "an eviction is no loss"
        site.kubectl("delete", "pod", f"{new}-0")
        site.until_well(NAME)
    assert [each["kind"] for each in site.ask("history", NAME)["changes"][-2:]] == ["Switchover"] * 2


@pytest.mark.soak
def test_a_companion_that_keeps_being_lost_stays_stopped_while_the_main_serves(site):
    site.deploy(SECOND)
    active = site.pair(NAME)[0]

    def phase():
        return site.get("engine", active)["status"]["phase"]

    with losing_nothing(site):
        for _ in range(7):
            until(lambda: phase() in ("Running", "Disabled"), "the companion to be healed", every_s=0.3)
            if phase() == "Disabled":
                break
            site.kubectl("delete", "pod", f"{active}-publishing-0")
        assert "publishing" in site.until_waiting("Disabled", NAME)["message"]
        assert site.pair(NAME)[0] == active
        assert site.ask("retry", active) == {"restarting": [active]}
        site.wait()


@pytest.mark.soak
def test_removal_stops_components_in_reverse_and_the_data_is_adopted_again(site):
    site.deploy(SECOND)
    told, active = story(site), site.pair(NAME)[0]
    with Debits(site.target(NAME)) as debits:
        debits.go_on()
    site.apply()
    until(lambda: not site.get("subdomain", NAME), "the sub-domain to go", every_s=0.5)
    in_order(told(), *stops(active))
    assert site.list("statefulsets,pods", "underway.dev/part") == []

    site.deploy(SECOND)
    assert Debits(site.target(NAME)).missing(debits.acknowledged) == []

"""The hub is lost, or loses its memory."""

import contextlib
import json

import pytest

from tests.support.hub_site import spread, target_in
from tests.support.waiting import until
from underway.api import REVISIONS_PER_GENERATION

pytestmark = pytest.mark.lab


def read_route(site):
    (routes,) = site.get("configmap", "underway-routes")["data"].values()
    return next(each for each in json.loads(routes) if each["subdomain"] == "s1-read")


def test_a_person_fails_over_without_the_hub_which_learns_of_it(hub):
    hub.deploy(spread())
    old, new = hub.pair()
    lost, forced_failover, target = (
        hub.site_of(old),
        hub.site_of(new),
        target_in(hub, hub.site_of(new).cluster),
    )
    hub.client().set("before", "the loss")
    hub.client().fill(10)
    read_host = forced_failover.get("service", "s1-read")["spec"]["clusterIP"]
    refused = forced_failover.underway("failover", "s1", "--old-site-is-down", check=False)
    assert "connected to the hub" in refused.stderr

    with hub.faulty("cut", "c1"), hub.faulty("cut", lost.cluster):

        def forced():
            done = forced_failover.underway("failover", "s1", "--old-site-is-down", "-o", "json", check=False)
            assert done.returncode == 0 or "connected to the hub" in done.stderr, done.stderr
            return done.stdout and json.loads(done.stdout)

        outcome = until(forced, "the agent to miss the hub")
        assert (outcome["active"], outcome["epoch"] % 1_000_000) == (new, 0)
        until(
            lambda: read_route(forced_failover)["revision"] >= REVISIONS_PER_GENERATION,
            "the reads to be moved",
        )
        with hub.lab.entered(forced_failover.cluster):
            client = hub.driver.Client(target.host, target.username, target.password)
            assert client.get("before") == "the loss"
            assert client.takes_writes()
            reader = hub.driver.Client(read_host, target.username, target.password)
            assert reader.process() == client.process()

    assert hub.until_waiting("Diverged")["next"] == f"underway reseed {old}"
    assert (hub.record()["active"]["engine"], hub.record()["epoch"]) == (new, outcome["epoch"])
    assert "forced" in hub.underway("history").stdout
    assert {each["name"]: each["state"] for each in hub.status()["engines"]}[old] == "Closed"
    assert hub.client().takes_writes()
    hub.underway("reseed", old)
    hub.until_well()
    assert hub.pair() == (new, old)


@contextlib.contextmanager
def masters_away(hub):
    hub.kubectl("scale", "deployment/underway-masters", "--replicas=0")
    until(lambda: not hub.list("pods", "underway.dev/component=masters"), "the masters to stop")
    yield
    hub.kubectl("scale", "deployment/underway-masters", "--replicas=2")


@pytest.mark.soak
def test_an_empty_and_then_a_restored_hub_removes_nothing_and_learns_who_is_active(hub):
    hub.deploy(spread())
    backup = hub.record()
    hub.switch_over()
    hub.until_well()
    pair, epoch = hub.pair(), hub.record()["epoch"]
    pods = [member.pod_uids() for member in hub.members.values()]
    with hub.losing_nothing():
        with masters_away(hub):
            hub.kubectl("patch", "subdomain/s1", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
            hub.kubectl("delete", "subdomain/s1")
        until(lambda: hub.get("subdomain", "s1"), "a Subdomain that knows nothing")
        hub.until_waiting("RecordBehind")
        with masters_away(hub):
            change = json.dumps([{"op": "replace", "path": "/status/record", "value": backup}])
            hub.kubectl("patch", "subdomain/s1", "--subresource=status", "--type=json", "-p", change)
        until(lambda: hub.record()["epoch"] == epoch, "the hub to catch up")
        hub.until_well()
    assert (hub.pair(), [member.pod_uids() for member in hub.members.values()]) == (pair, pods)

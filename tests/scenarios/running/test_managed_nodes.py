"""Nodes as autoscalers and clouds handle them. None of those cordons first."""

import json

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab


def evictable(site):
    return {each["metadata"]["name"] for each in site.list("pdb") if each["status"]["disruptionsAllowed"]}


def evict(site, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{site.namespace}/pods/{pod}/eviction"
    return (
        site.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction), check=False).returncode
        == 0
    )


def test_karpenter_finds_a_budget_open_and_then_its_taint_moves_the_active(site):
    site.deploy(subdomain(image=NEW, spare="never"))
    old, new = site.pair()
    node = site.node_of(f"{old}-0")
    assert not evictable(site) & {old, new}
    try:
        site.kubectl("label", "nodes", "--all", "karpenter.sh/nodepool=default")
        until(lambda: len(evictable(site) & {old, new}) == 1, "one budget to open")
        with site.losing_nothing():
            site.kubectl("taint", "node", node, "karpenter.sh/disrupted:NoSchedule")
            until(lambda: site.record()["active"]["engine"] == new, "the active to move")
            until(lambda: evict(site, f"{old}-0"), "the eviction")
            assert new not in evictable(site)
            site.kubectl("taint", "node", node, "karpenter.sh/disrupted-")
            until(lambda: "partner" not in site.record(), "the old pod to stop")
            site.until_well()
    finally:
        site.kubectl("taint", "node", node, "karpenter.sh/disrupted-", check=False)
        site.kubectl("label", "nodes", "--all", "karpenter.sh/nodepool-")
    until(lambda: not evictable(site) & {old, new}, "both budgets to close")


@pytest.mark.soak
def test_an_eviction_with_no_warning_at_all_moves_the_active_in_time(site):
    site.deploy(subdomain(image=NEW, disruptionBudgets="open"))
    old, new = site.pair()
    with site.losing_nothing():
        until(lambda: evict(site, f"{old}-0"), "the eviction")
        until(lambda: site.record()["active"]["engine"] == new, "the active to move")
        assert not evict(site, f"{new}-0")
        site.until_well()
    assert site.ask("history", "s1")["changes"][-1]["kind"] == "Switchover"


@pytest.mark.soak
def test_a_graceful_shutdown_moves_the_active(site):
    """The lab's kubelets have no systemd to hear it from, so the test says it in the kubelet's words."""
    site.deploy(subdomain(image=NEW))
    old, new = site.pair()
    condition = {
        "type": "Ready",
        "status": "False",
        "reason": "KubeletNotReady",
        "message": "node is shutting down",
    }
    change = json.dumps({"status": {"conditions": [condition]}})

    def moved():
        site.kubectl("patch", "node", site.node_of(f"{old}-0"), "--subresource=status", "-p", change)
        return site.record()["active"]["engine"] == new

    with site.losing_nothing():
        until(moved, "the active to move")
        site.until_well()
    assert site.ask("history", "s1")["changes"][-1]["kind"] == "Switchover"


@pytest.mark.soak
def test_an_engine_that_fits_no_node_leaves_a_pod_for_an_autoscaler(site):
    others, pool = subdomain(image=NEW), {"nodeSelector": {"pool": "large"}}

    def placeholders():
        return site.list("pods", "underway.dev/component=placeholder")

    try:
        site.apply(
            others, subdomain("waits", NEW, engines=1, pod=pool, resources={"requests": {"memory": "333Mi"}})
        )
        (pod,) = until(lambda: [each for each in placeholders() if each["status"].get("conditions")], "a pod")
        assert pod["status"]["conditions"][0]["reason"] == "Unschedulable"
        assert pod["spec"]["containers"][0]["resources"]["requests"]["memory"] == "333Mi"
        assert "fail the nodeSelector pool=large" in site.until_waiting("NoPlace", "waits")["message"]
        site.kubectl("label", "node", node := site.lab.clusters["c1"][0], "pool=large")
        site.until_well("waits")
        assert site.node_of("waits-e1-0") == node
        until(lambda: not placeholders(), "the placeholder to go")
    finally:
        site.kubectl("label", "nodes", "--all", "pool-")
        site.deploy(others)


@pytest.mark.soak
def test_the_agent_closes_the_budgets_while_the_masters_are_away(site):
    site.deploy(subdomain(image=NEW, disruptionBudgets="open"))
    engines = {*site.pair()}
    until(lambda: evictable(site) >= engines, "both budgets to open")
    site.kubectl("scale", "deployment/underway-masters", "--replicas=0")
    try:
        until(lambda: not evictable(site) & engines, "both budgets to close")
    finally:
        site.kubectl("scale", "deployment/underway-masters", "--replicas=2")
    until(lambda: evictable(site) >= engines, "both to open again")

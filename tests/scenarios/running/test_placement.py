"""Constraints, against the real scheduler."""

import pytest

from tests.support.site import NEW, OLD, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

CONSTRAINTS = [["@hostname", "UNIQUE"], ["pool", "LIKE", "data-[0-9]"]]


def nodes_of(site, name="placed"):
    return {each["name"]: each["node"] for each in site.status(name)["engines"]}


@pytest.mark.soak
def test_an_engine_without_a_place_says_why_and_starts_once_there_is_one(site):
    first, second, third = site.lab.clusters["c1"]
    others = subdomain(image=NEW)
    try:
        site.kubectl("label", "node", second, third, "pool=data-1")
        site.deploy(others, subdomain("placed", OLD, constraints=CONSTRAINTS))
        before = nodes_of(site)
        assert sorted(before.values()) == [second, third]

        site.apply(others, subdomain("placed", NEW, engines=3, constraints=CONSTRAINTS))
        assert site.until_waiting("NoPlace", "placed", 180)["next"] == "underway queue"
        assert nodes_of(site) == before
        assert {each["image"] for each in site.status("placed")["engines"]} == {site.driver.IMAGES[NEW]}
        said = site.underway("queue").stdout
        assert f"({second}, {third}): fails [@hostname, UNIQUE]" in said
        assert f"({first}): fails [pool, LIKE" in said

        site.kubectl("label", "node", first, "pool=data-2")
        site.until_well("placed")
        assert (nodes_of(site)["placed-e3"], site.ask("queue")["queue"]) == (first, [])
    finally:
        site.kubectl("label", "node", "--all", "pool-")
        site.deploy(others)


@pytest.mark.soak
def test_constraints_hold_for_a_new_volume_and_drift_strands_no_pod(site):
    first, second, third = site.lab.clusters["c1"]
    name, engine, others = "again", "again-e1", subdomain(image=NEW)

    def pod():
        return site.get("pod", f"{engine}-0") or {"spec": {}, "status": {}}

    def refused_every_node():
        found = pod()
        assert "nodeName" not in found["spec"]
        return any("affinity" in each.get("message", "") for each in found["status"].get("conditions", ()))

    def health():
        return site.condition("subdomain", name, "Healthy")

    try:
        site.kubectl("label", "node", second, third, "pool=data-1")
        site.deploy(others, subdomain(name, NEW, constraints=CONSTRAINTS))
        site.switch_over(name, f"{name}-e2")
        home = nodes_of(site, name)[engine]

        site.kubectl("label", "node", home, "pool=web", "--overwrite")
        until(lambda: f"its node {home} fails [pool, LIKE" in health()["message"], "the drift to show")
        site.kubectl("delete", "pod", f"{engine}-0")
        assert until(lambda: pod()["spec"].get("nodeName"), "its pod to come back") == home
        site.until_well(name)

        # The active's node is now the only one in the pool.
        site.kubectl("delete", f"pvc/{engine}", f"pod/{engine}-0", "--timeout=90s")
        until(refused_every_node, "its pod to wait")
        site.kubectl("label", "node", first, "pool=data-2")
        assert until(lambda: pod()["spec"].get("nodeName"), "its pod to get a node") == first
        site.until_well(name)
        until(lambda: health()["status"] == "True", "the drift to be over")
    finally:
        site.kubectl("label", "node", "--all", "pool-")
        site.deploy(others)

"""Constraints, against the real scheduler."""

import pytest

from tests.support.site import NEW, OLD, subdomain

pytestmark = [pytest.mark.lab, pytest.mark.soak]

CONSTRAINTS = [["@hostname", "UNIQUE"], ["pool", "LIKE", "data-[0-9]"]]


def nodes_of(site):
    return {each["name"]: each["node"] for each in site.status("placed")["engines"]}


def test_an_engine_without_a_place_says_why_and_starts_once_there_is_one(site):
    """Case 37."""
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

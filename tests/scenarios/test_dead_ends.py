"""What waiting does not mend is named at once, with a command that does."""

import contextlib

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def until_stalled(site, name="s1"):
    """Well before the wait's usual deadline."""
    until(lambda: site.condition("subdomain", name, "Stalled").get("status") == "True", "a stall", 60, 0.3)
    return site.status(name)["waiting"]


@pytest.mark.parametrize("flaw", ["tag", "setting"])
def test_a_mistake_in_the_values_is_a_stall_with_its_line_and_a_rollback_ends_it(site, flaw):
    site.deploy(subdomain(image=NEW))
    uids = site.pod_uids()
    # Valkey reads this setting only when it starts.
    config = {"databases": "typo"} if site.driver.NAME == "valkey" else {"typo": "1"}
    flawed = {"image": f"{site.driver.IMAGES[NEW]}-typo"} if flaw == "tag" else {"config": config}
    with site.losing_nothing():
        site.apply(subdomain(**{"image": NEW} | flawed))
        waiting = until_stalled(site)
        assert ("typo" in waiting["message"], waiting["next"]) == (True, "helm rollback")
        site.helm("rollback", "underway")
        site.wait()
    assert site.pod_uids() == uids, "the mistake gets no further than the spare"


@pytest.mark.only_on("valkey")
def test_an_engine_that_is_killed_for_memory_is_named_and_more_memory_cures_it(site):
    def limited(memory):
        settings = {"resources": {"limits": {"memory": memory}}, "config": {"maxmemory": 0}}
        return subdomain("tight", NEW, spare="never", **settings)

    site.deploy(limited("64Mi"))

    def fill_until_named():
        with contextlib.suppress(*site.driver.ERRORS):
            site.client("tight").append("ballast", "x" * 8_000_000)
        return site.status("tight").get("waiting", {}).get("reason") == "KeepsExiting"

    until(fill_until_named, "the kills to be named", timeout_s=180)
    assert "for running out of memory" in site.status("tight")["waiting"]["message"]
    site.apply(limited("1Gi"))
    until(lambda: site.condition("subdomain", "tight", "Ready")["status"] == "True", "the cure", 240, 1)
    assert site.client("tight").strlen("ballast") > 0


def test_a_reseed_replaces_a_volume_whose_node_is_deleted(site):
    site.deploy(subdomain(image=NEW))
    (active, standby), client = site.pair(), site.client()
    client.fill(100)
    node = site.node_of(f"{standby}-0")
    with site.faulty("kill", node):
        site.kubectl("delete", "node", node)
        # The pod collector would do this within a minute.
        site.kubectl("delete", "pods", "--field-selector", f"spec.nodeName={node}", "--force")
        assert site.until_waiting("VolumeLost")["next"] == f"underway reseed {standby}"
        site.underway("reseed", standby)
        site.until_well()
        assert site.node_of(f"{standby}-0") != node
    site.kubectl("wait", "--for=create", f"node/{node}", "--timeout=60s")
    assert (site.pair(), site.direct(standby).get("key100")) == ((active, standby), "100")

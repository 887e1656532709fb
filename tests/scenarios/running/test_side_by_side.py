"""Two topologies in one cluster, with the same names for everything but their namespaces."""

import pytest

from tests.support.site import NEW, Site, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab


@pytest.mark.soak
def test_the_whole_life_of_one_leaves_the_other_alone(site):
    site.deploy(subdomain(image=NEW))
    site.client().set("whose", "first")
    before, pods, story = site.record(), site.pod_uids(), site.story()
    other = Site(site.lab, driver=site.driver.NAME)
    try:
        with site.losing_nothing() as drill:
            other.deploy(subdomain(image=NEW))
            assert other.target().password != site.target().password
            other.client().set("whose", "second")
            active, standby = other.pair()
            with other.faulty("kill", active):
                until(lambda: other.record()["active"]["engine"] == standby, "its failover")
            other.until_well()
            other.helm("uninstall", "underway", "--wait")
            assert other.names("underway,statefulsets,deployments") == []
            assert drill.progress().reconnects == 0
    finally:
        other.discard()
    assert (site.record(), site.pod_uids(), story()) == (before, pods, [])
    assert site.client().get("whose") == "first"
    # Its rights outside its namespace have not gone with the other's.
    site.kubectl("delete", "pod", site.leader("agent"))
    site.until_well()
    assert site.switch_over().epoch == before["epoch"] + 1

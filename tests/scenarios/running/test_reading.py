"""The read Service."""

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def until_read_from(site, *engines):
    def reached():
        try:
            readers = [site.reader() for _ in range(4)]
            return {each.process() for each in readers} == wanted and readers[0]
        except site.driver.ERRORS:
            return False

    wanted = {site.direct(each).process() for each in engines}
    return until(reached, f"reads to go to {engines}", every_s=0.3)


def test_reads_go_to_the_standbys_in_sync_or_else_to_the_active(site):
    site.deploy(subdomain(image=NEW, engines=3))
    active, partner = site.pair()
    (further,) = set(site.record()["members"]) - {active, partner}
    site.client().set("price", "7")
    reader = until_read_from(site, partner, further)
    until(lambda: reader.get("price") == "7", "the write to show")
    assert not reader.takes_writes()

    with site.faulty("freeze", further):
        until_read_from(site, partner)
    site.until_well()
    site.switch_over()
    until_read_from(site, active, further)
    site.deploy(subdomain(image=NEW, engines=1))
    until_read_from(site, partner)
    site.deploy(subdomain(image=NEW))

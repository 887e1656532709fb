"""The read Service."""

import threading

import pytest

from tests.support.site import NEW, OLD, subdomain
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


def test_reads_leave_a_standby_before_its_planned_stop(site):
    site.deploy(subdomain(image=OLD, spare="never"))
    site.client().set("price", "8")
    reader = until_read_from(site, site.pair()[1])
    until(lambda: reader.get("price") == "8", "the write to show")
    host, login = site.get("service", "s1-read")["spec"]["clusterIP"], site.target()
    failures, done = [], threading.Event()

    def read():
        """A change of the set may close a connection. The next one must work."""
        client, in_a_row = site.driver.Client(host, login.username, login.password), 0
        while not done.wait(0.02):
            try:
                failures.append(0 if client.get("price") == "8" else 99)
                in_a_row = 0
            except site.driver.ERRORS as error:
                print(repr(error))
                client.close()
                failures.append(in_a_row := in_a_row + 1)

    (thread := threading.Thread(target=read)).start()
    try:
        site.deploy(subdomain(image=NEW, spare="never"))
    finally:
        done.set()
        thread.join()
    # Two changes can come close together.
    assert (len(failures) > 100, max(failures) <= 2) == (True, True), max(failures)

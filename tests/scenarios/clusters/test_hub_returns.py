"""The hub's site dies with the active, a person forces a failover, and the site comes back cut off."""

import time

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def test_the_old_active_is_not_reopened_without_word_from_the_other_site(hub):
    hub.deploy(subdomain(image=NEW, constraints=[["@cluster", "UNLIKE", "c3"], ["@cluster", "UNIQUE"]]))
    if hub.homes()[hub.pair()[0]] != "hub":
        hub.switch_over()
    (old, new), forced_failover = hub.pair(), hub.members["c2"]
    with hub.faulty("cut", "c2"):
        until(lambda: "partner" not in hub.record(), "the active to run alone")
        masters = hub.list("pods", "underway.dev/component=masters")
        hub.fault("kill", old)
        hub.kubectl("delete", "pods", *(each["metadata"]["name"] for each in masters))
        until(
            lambda: (
                forced_failover.underway("failover", "s1", "--old-site-is-down", check=False).returncode == 0
            ),
            "the forced failover",
        )
        due = time.monotonic() + 15
        until(
            lambda: hub.until_waiting("SiteUnheard") and time.monotonic() > due, "any timer to have run out"
        )
        assert hub.record()["phase"] == "Stopped"
    hub.until_waiting("Diverged")
    hub.underway("reseed", old)
    hub.until_well()
    assert hub.pair() == (new, old)

"""A volume that fills up while clients write."""

import contextlib

import pytest

from tests.support.site import NEW, subdomain
from tests.support.volumes import DISK, full_volume
from tests.support.waiting import until

pytestmark = pytest.mark.lab


def writes(site, name):
    """Enough that what the engine's files have in reserve is soon used up."""
    with contextlib.suppress(*site.driver.ERRORS):
        site.client(name).fill(5000) if site.driver.NAME == "postgres" else site.client(name).set(
            "k", "v" * 9999
        )
        return True


def test_the_active_leaves_a_full_volume_and_an_only_engine_names_it(site):
    site.deploy(
        subdomain(image=NEW),
        subdomain("pair", NEW, storage=DISK),
        subdomain("one", NEW, storage=DISK, engines=1),
    )
    old, new = site.pair("pair")
    site.client("pair").set("before", "yes")
    with full_volume(site, old):
        until(lambda: writes(site, "pair") and site.record("pair")["active"]["engine"] == new, "the move")
        assert site.client("pair").get("before") == "yes"

    with full_volume(site, "one-e1"):

        def named():
            writes(site, "one")
            return "volume is full" in site.status("one").get("waiting", {}).get("message", "")

        until(named, "status to name the full volume")
        assert site.condition("subdomain", "one", "Available")["status"] == "False"
        assert "storage.size" in site.underway("status", "one", check=False).stdout
    for name in ("pair", "one"):
        site.until_well(name)
        assert writes(site, name)

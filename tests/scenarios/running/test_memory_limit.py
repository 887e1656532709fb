"""Valkey under a memory limit, with no `maxmemory` of the user's."""

import contextlib
import os

import pytest
import valkey

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.only_on("valkey")]


def test_a_full_engine_refuses_writes_and_outlives_a_full_copy(site):
    site.deploy(subdomain("small", image=NEW, resources={"limits": {"memory": "200Mi"}}))
    (active, standby), client = site.pair("small"), site.client("small")
    process = site.direct(active).process()

    def fill():
        for number in range(4000):
            client.set(number, os.urandom(100_000))

    def said_to_be_full():
        with pytest.raises(valkey.ResponseError, match="maxmemory"):
            fill()
        return site.status("small").get("waiting", {}).get("reason") == "MemoryFull"

    until(said_to_be_full, "status to name the cause")
    client.delete(*range(100))
    site.until_well("small")

    story = site.story()
    site.fault("kill", standby)

    def paired_under_writes():
        # Each page that changes during the copy is needed twice.
        with contextlib.suppress(valkey.ResponseError):
            for number in range(100, 300):
                client.setrange(number, 0, "x")
        return ("small", "Paired") in story()

    until(paired_under_writes, "the standby to have copied it all")
    assert site.direct(active).process() == process
    assert site.direct(standby).size() == client.size()
    client.erase()

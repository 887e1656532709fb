"""Random faults under load, in one cluster."""

import os
import time

import pytest

from tests.support.site import NEW, OPERATORS, subdomain
from tests.support.soak import soak
from tests.support.strikes import DELAYS, FAULTS, VOLUME_FAULTS
from tests.support.volumes import DISK
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = pytest.mark.lab

COUNT = int(os.environ.get("SOAK_FAULTS", 50))
ON_DISKS = {"name": "soak", "storage": DISK}
"""A sub-domain of its own, since another class would replace the engines of the shared one."""


def test_a_few_faults(site):
    soak(site, 6, engines=3)


@pytest.mark.soak
@pytest.mark.timeout(300 + 72 * COUNT)
@pytest.mark.parametrize(("engines", "durability"), [(2, "available"), (3, "strict")])
def test_many_faults(site, engines, durability):
    soak(site, COUNT, FAULTS | VOLUME_FAULTS | DELAYS, engines=engines, durability=durability, **ON_DISKS)


@pytest.mark.soak
@pytest.mark.parametrize(
    "fault",
    [*VOLUME_FAULTS, *DELAYS, ("slow command", "active"), ("long read", "standby")],
    ids=lambda each: each[0],
)
def test_one_fault(site, fault):
    soak(site, 1, {fault: 1}, **ON_DISKS)


@pytest.mark.soak
def test_writes_go_on_while_the_control_plane_is_down_for_minutes(site):
    """No masters, no agent and no API server."""
    site.deploy(subdomain(image=NEW))
    before = site.record()["epoch"], site.pair(), site.pod_uids()
    operators = [f"deployment/underway-{each}" for each in OPERATORS]
    with site.losing_nothing() as drill, Witness(site) as witness:
        site.kubectl("scale", *operators, "--replicas=0")
        began = time.monotonic()
        with site.faulty("kill", "c1"):
            until(lambda: witness.since(began + 150, "router", confirmed=True), "writes throughout", 200, 1)
        site.kubectl("scale", *operators, "--replicas=2")
        site.until_well()
        print(f"\nlongest pause without a control plane: {drill.progress().longest_pause_ms:.0f} ms")
    assert (site.record()["epoch"], site.pair(), site.pod_uids()) == before

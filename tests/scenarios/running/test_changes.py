"""Changes of the values that restart no engine. They have a sub-domain of their own."""

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

S = "changed"


def both(**settings):
    return subdomain(image=NEW), subdomain(S, NEW, **settings)


def test_strict_takes_no_write_without_its_standby(site):
    site.deploy(*both(durability="strict"))
    pair, client = site.pair(S), site.client(S)
    with site.faulty("cut", pair[1]):
        until(lambda: site.condition("subdomain", S, "Available")["reason"] == "WritesRefused", "status")
        assert not client.takes_writes()
    site.until_well(S)
    assert client.takes_writes()
    assert site.pair(S) == pair


def test_the_class_that_the_volumes_have_can_be_named_and_no_other(site):
    if not site.get("subdomain", S):
        site.deploy(*both())
    before = site.pod_uids(), site.record(S)["epoch"]
    refusal = site.apply(*both(storage={"className": "fast"}), check=False).stderr
    assert f"the volume of {S}-e1 is of class local" in refusal
    site.deploy(*both(storage={"className": "local"}))
    assert site.get("engine", f"{S}-e1")["spec"]["storage"]["className"] == "local"
    assert (site.pod_uids(), site.record(S)["epoch"]) == before


def test_scaling_up_and_down_loses_nothing_and_keeps_the_active(site):
    if not site.get("subdomain", S):
        site.deploy(*both())
    with site.losing_nothing(S):
        site.deploy(*both(engines=3))
        site.switch_over(S, f"{S}-e3")
        site.deploy(*both(engines=1))
    assert [each for each in site.names("engines") if each.startswith(S)] == [f"{S}-e3"]

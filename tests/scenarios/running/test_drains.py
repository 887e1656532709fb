"""`kubectl drain`, by someone who has never heard of Underway."""

import pytest

from tests.support.drains import draining, finishes
from tests.support.monitoring import until_exported
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab


def blocker(site):
    def found():
        condition = site.condition("subdomain", "s1", "DrainBlocked")
        return condition["status"] == "True" and condition["message"]

    message = until(found, "the drain to be called blocked")
    until_exported(site, "subdomain_drain_blocked", subdomain="s1", blocker=message)
    return message


def test_a_drain_moves_the_active_away_and_finishes(site):
    site.deploy(subdomain(image=NEW, spare="never"))
    old, new = site.pair()
    with site.losing_nothing():
        with draining(site, old) as drain:
            finishes(drain)
            assert site.record()["active"]["engine"] == new
        site.until_well()
    assert "is cordoned" in site.ask("history", "s1")["changes"][-1]["why"]
    assert not site.get("engine", old)["status"].get("losses"), "an eviction is no loss"


@pytest.mark.soak
def test_a_cordon_alone_weakens_nothing_and_a_drain_of_the_standby_moves_nothing(site):
    site.deploy(subdomain(image=NEW, spare="never"))
    pair, epoch = site.pair(), site.record()["epoch"]
    with site.losing_nothing():
        site.kubectl("cordon", site.node_of(f"{pair[1]}-0"))
        until(lambda: site.get("pdb", pair[1])["status"]["disruptionsAllowed"], "its budget to open")
        assert site.pair() == pair
        assert not site.get("pdb", pair[0])["status"]["disruptionsAllowed"]
        with draining(site, pair[1]) as drain:
            finishes(drain)
        site.until_well()
    assert (site.pair(), site.record()["epoch"]) == (pair, epoch)


@pytest.mark.soak
def test_with_a_broken_standby_the_drain_waits_and_says_why(site):
    site.deploy(subdomain(image=NEW))
    active, standby = site.pair()
    uid, story = site.pod_uids()[active], site.story()
    site.fault("freeze", standby)
    until(lambda: "partner" not in site.record(), "the active to run alone")
    with site.losing_nothing():
        with draining(site, active) as drain:
            assert f"{standby} is not in sync" in blocker(site)
            until(lambda: ("s1", "DrainBlocked") in story(), "the Event")
            assert any("disruption budget" in line for line in drain.stderr)
            assert site.pod_uids()[active] == uid
            site.fault("heal", standby)
            finishes(drain)
        site.until_well()
    assert site.pair() == (standby, active)


@pytest.mark.soak
def test_the_only_engine_is_not_evicted(site):
    site.deploy(subdomain(image=NEW, engines=1))
    ((engine, uid),) = site.pod_uids().items()
    with draining(site, engine) as drain:
        assert "it is the only engine" in blocker(site)
        assert any("disruption budget" in line for line in drain.stderr)
    assert site.pod_uids() == {engine: uid}


@pytest.mark.soak
def test_cordoning_every_node_moves_nothing_but_a_person_may_switch_over(site):
    site.deploy(subdomain(image=NEW, spare="never"))
    (active, standby), epoch = site.pair(), site.record()["epoch"]
    nodes = sorted(site.lab.clusters["c1"], key=lambda node: node != site.node_of(f"{active}-0"))
    try:
        site.kubectl("cordon", *nodes)
        until(lambda: site.get("pdb", standby)["spec"]["minAvailable"] == 0, "the standby's turn")
        assert site.record()["epoch"] == epoch

        assert site.switch_over().active.engine == standby
    finally:
        site.kubectl("uncordon", *nodes)
    site.until_well()

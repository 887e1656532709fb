"""Auto-healing, the health checkers, and the commands that repair."""

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    small = {"maxmemory": "8mb"} if shared_site.driver.NAME == "valkey" else {}
    # Each of these waits on a timer, so they wait side by side.
    shared_site.deploy(subdomain(image=NEW), subdomain("dry", NEW, recovery="dry-run", config=small))


def until_unhealthy(site, name, reason):
    def found():
        condition = site.condition("subdomain", name, "Healthy")
        return condition["reason"] == reason and condition["message"]

    return until(found, f"{name} to be {reason}", every_s=0.5)


@pytest.mark.soak
def test_a_failed_standby_is_restarted_and_a_dry_run_only_reports(site):
    frozen, stuck, uids = site.pair()[1], site.pair("dry")[1], site.pod_uids()
    resume = site.stall(stuck, 120)
    site.client("dry").set("something", "new")
    with site.faulty("freeze", frozen):
        assert site.driver.STALL_FINDING in until_unhealthy(site, "dry", "WouldRestart")
        until(lambda: site.pod_uids().get(frozen, uids[frozen]) != uids[frozen], "the restart", every_s=0.5)
    site.kill_leader("masters")
    site.until_well()
    assert site.status()["restarts"][-1]["engine"] == frozen
    assert site.pod_uids()[stuck] == uids[stuck]
    assert not site.status("dry").get("restarts")
    resume()

    assert site.ask("retry", "s1") == {"restarting": []}
    assert not site.status().get("restarts")


@pytest.mark.only_on("valkey")
def test_a_full_engine_is_reported_and_can_still_be_switched_over(site):
    site.until_well("dry")
    site.client("dry").setrange("big", 9_000_000, "x")
    assert "has reached `maxmemory`" in until_unhealthy(site, "dry", "EngineAiling")
    epoch, moved = site.record("dry")["epoch"], site.underway("switchover", "dry", check=False)
    assert moved.returncode and "the active has moved, but" in moved.stderr, moved.stderr
    until(lambda: site.record("dry")["stampedEpoch"] == epoch + 1, "the stamp")
    site.client("dry").delete("big")
    site.until_well("dry")


@pytest.mark.soak
def test_deleting_the_actives_pod_is_a_switchover(site):
    site.until_well()
    old, new = site.pair()
    with site.losing_nothing():
        site.kubectl("delete", "pod", f"{old}-0")
        site.until_well()
    assert site.pair() == (new, old)
    assert site.ask("history", "s1")["changes"][-1]["kind"] == "Switchover"


@pytest.mark.soak
def test_an_engine_that_keeps_losing_its_pod_is_disabled_until_a_retry(site):
    site.until_well()
    standby = site.pair()[1]

    def engine():
        return site.get("engine", standby)["status"]

    for _ in range(6):
        until(lambda: engine()["phase"] in ("Running", "Disabled"), "the engine to be healed", every_s=0.3)
        if engine()["phase"] == "Disabled":
            break
        site.kubectl("delete", "pod", f"{standby}-0", "--grace-period=1")
    assert site.until_waiting("Disabled")["next"] == f"underway retry {standby}"
    assert len(engine()["losses"]) == 6
    assert site.client().set("still", "serving")

    assert site.ask("retry", standby) == {"restarting": [standby]}
    site.wait()
    assert site.pair()[1] == standby


@pytest.mark.soak
def test_reseed_erases_a_standby_and_never_the_active(site):
    site.until_well()
    active, standby = site.pair()
    site.client().set("kept", "yes")
    assert "is the active" in site.underway("reseed", active, check=False).stderr
    site.shell(standby, f"touch {site.driver.DATA_FOLDER}/debris")
    with site.losing_nothing():
        site.underway("reseed", standby)
        site.wait()
    assert "debris" not in site.shell(standby, f"ls {site.driver.DATA_FOLDER}")
    assert site.direct(standby).get("kept") == "yes"
    assert site.pair() == (active, standby)

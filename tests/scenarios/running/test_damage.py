"""Copies that come back short or damaged. No whole one is overwritten, and there is always a way back."""

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

_DAMAGE = {
    "valkey": "for f in appendonlydir/*.aof; do dd if=/dev/zero of=$f bs=512 count=1 conv=notrunc; done",
    "postgres": "dd if=/dev/zero of=pgdata/global/pg_control bs=512 count=1 conv=notrunc",
}


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    # So that an engine can be frozen for as long as it takes to tamper with its files.
    shared_site.deploy(subdomain(image=NEW, unresponsiveSeconds=60))


@pytest.fixture(autouse=True)
def _well(site):
    site.until_well()
    yield
    for engine in site.engine_pods():
        site.shell(engine, "rm -rf set-aside*")


def restart_both(site, tamper):
    """Neither outlives the other, so there is no failover."""
    active, standby = site.pair()
    site.fault("freeze", active)
    site.fault("freeze", standby)
    site.shell(active, tamper)
    # On an earlier report of the active, a restart of the standby would leave it recorded as alone.
    until(lambda: site.condition("subdomain", "s1", "Available")["reason"] == "EngineBusy", "the silence")
    for kind in ("kill", "heal"):
        for engine in (standby, active):
            site.fault(kind, engine)


def progress(site, engine):
    client = site.direct(engine, operator=True)
    if site.driver.NAME == "postgres":
        return client.column("SELECT pg_last_wal_receive_lsn()")[0]
    return client.fcall_ro("underway_progress", 0)


def until_kept_aside(site, engine):
    def shown():
        return next(each for each in site.status()["engines"] if each["name"] == engine).get("setAside")

    return until(shown, f"status to show what {engine} keeps aside", timeout_s=90, every_s=0.5)


@pytest.mark.soak
def test_a_copy_that_comes_back_short_does_not_overwrite_the_whole_one(site):
    (old, new), folder, client = site.pair(), site.driver.DATA_FOLDER, site.client()
    client.fill(10)
    with site.faulty("freeze", old):
        site.shell(old, f"cp -a {folder} snapshot")
    client.fill(1000)
    marks = set()

    def agent_has_looked_again():
        client.fill(1)
        marks.add(progress(site, new))
        return len(marks) > 2

    until(agent_has_looked_again, "the progress to rise")
    restart_both(site, f"mv {folder} replaced && mv snapshot {folder}")
    until(lambda: site.record()["active"]["engine"] == new, "the whole copy to be opened")
    site.until_well()
    site.shell(old, "rm -rf replaced")
    assert site.direct(old).get("key1000") == site.client().get("key1000") == "1000"
    site.client().erase()


def test_there_is_a_way_back_from_a_damaged_active_that_destroys_nothing(site):
    """Once it is a standby, the damaged engine is also set aside and reseeded by itself."""
    old, new = site.pair()
    site.client().fill(100)
    story = site.story()
    restart_both(site, _DAMAGE[site.driver.NAME])
    waiting = site.until_waiting("ChoiceNeeded")
    assert "keeps exiting" in waiting["message"]
    assert waiting["next"] == f"underway failover s1 --to {new}"
    assert "only copy" not in site.condition("subdomain", "s1", "Protected")["message"]

    site.underway("failover", "s1", "--to", new, "--accept-loss")
    assert site.client().get("key100") == "100"
    site.until_well()
    assert site.pair() == (new, old)
    assert ("s1", "ReseedOrdered") in story()
    kept = until_kept_aside(site, old)
    assert all(site.shell(old, f"ls {folder}") for folder in kept)
    assert site.condition("subdomain", "s1", "SetAside")["status"] == "True"
    site.client().erase()


@pytest.mark.soak
def test_a_damaged_standby_is_named_and_reseeded(site):
    active, standby = site.pair()
    site.underway("retry", "s1")
    site.client().fill(100)
    with site.faulty("freeze", standby):
        site.shell(standby, _DAMAGE[site.driver.NAME])
        site.fault("kill", standby)
    waiting = site.until_waiting("KeepsExiting")
    assert "times in a row: " in waiting["message"]
    assert "exit code" not in waiting["message"], "it is the log's line"
    site.until_well()
    assert site.pair() == (active, standby)
    assert site.direct(standby).get("key100") == "100"
    site.client().erase()

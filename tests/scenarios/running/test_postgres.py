"""What is particular to PostgreSQL, and a short form of the rest. `--driver postgres` runs all of that."""

import contextlib
import json
import time

import pytest

from tests.support.monitoring import scrape_masters, until_exported
from tests.support.postgres_adapter import block_replay
from tests.support.site import NEW, OLD, subdomain
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = pytest.mark.lab
DRIVER = "postgres"


def starts(site):
    started = "SELECT pg_postmaster_start_time()"
    return {engine: site.direct(engine).column(started) for engine in site.engine_pods()}


def setting(site, name):
    return {engine: site.direct(engine).settings(name)[name] for engine in site.engine_pods()}


@pytest.mark.soak
def test_a_minor_upgrade_loses_nothing(site):
    site.deploy(subdomain(image=OLD))
    active, standby = site.pair()
    with site.losing_nothing():
        site.deploy(subdomain(image=NEW))
    assert site.pair() == (standby, active)
    assert [site.direct(engine).version() for engine in site.pair()] == [
        site.driver.IMAGES[NEW].partition(":")[2]
    ] * 2


def test_a_crashed_active_is_replaced_and_rewound(site):
    site.deploy(subdomain(image=NEW))
    old, new = site.pair()
    with Witness(site) as witness:
        began = time.monotonic()
        until(lambda: witness.since(began, old, confirmed=True), "a confirmed write")
        site.fault("kill", old)
        until(lambda: witness.since(began, new, confirmed=True), "writes on the partner")
        site.until_well()
    assert site.pair() == (new, old)
    assert "pg_rewind: Done!" in site.kubectl("logs", f"{old}-0").stdout
    assert site.shell(old, "cat $(ls -d set-aside-* | tail -1)/PG_VERSION") == site.shell(
        new, "cat pgdata/PG_VERSION"
    )


def test_a_reader_that_blocks_replay_stops_neither_a_switchover_nor_a_failover(site):
    site.deploy(subdomain(image=NEW, config={"max_standby_streaming_delay": "-1"}))
    first, second = site.pair()
    with contextlib.closing(block_replay(site, second)):
        site.underway("switchover", "s1")
        assert site.direct(second).column("SELECT pg_is_in_recovery()") == [False]
        assert site.client().set("after", "the switchover")
    with contextlib.closing(block_replay(site, first)):
        site.fault("kill", second)
        until(lambda: site.record()["active"]["engine"] == first, "the failover")
        site.until_well()
    assert [site.client().get(key) for key in ("report", "after")] == ["changed", "the switchover"]


@pytest.mark.soak
def test_settings_are_reloaded_and_a_bad_one_stops_at_the_standby(site):
    site.deploy(subdomain(image=NEW))
    (active, standby), before = site.pair(), starts(site)
    with site.losing_nothing() as drill:
        site.deploy(subdomain(image=NEW, config={"work_mem": "9MB"}))
        assert set(setting(site, "work_mem").values()) == {"9MB"}

        site.apply(subdomain(image=NEW, config={"work_mem": "10MB", "lock_timeout": "soon"}))
        refusal = f"{standby}: config.lock_timeout: PostgreSQL refuses this value"
        until(lambda: site.status().get("waiting", {}).get("message") == refusal, "status to name it")
        assert site.get("engine", active)["spec"]["config"] == {"work_mem": "9MB"}
        assert set(setting(site, "work_mem").values()) == {"9MB"}

        site.deploy(subdomain(image=NEW))
        assert set(setting(site, "work_mem").values()) == {"4MB"}
        assert drill.progress().reconnects == 0
    assert starts(site) == before


def test_another_major_version_is_refused_before_anything_stops(site):
    site.deploy(subdomain(image=NEW))
    before = starts(site)
    for image, says in (
        ("postgres:19.1", "cannot span major versions"),
        ("postgres:latest", "image"),
    ):
        assert says in site.apply(subdomain(image=image), check=False).stderr

    def set_image(image):
        change = json.dumps([{"op": "replace", "path": "/spec/subdomains/0/image", "value": image}])
        site.kubectl("patch", "topology/underway", "--type=json", "--field-manager=helm", "-p", change)

    set_image("postgres:19.1")
    assert "the runbook OtherFormat" in site.until_waiting("OtherFormat")["message"]
    until_exported(site, "subdomain_stalled", reason="OtherFormat")
    set_image(site.driver.IMAGES[NEW])
    refusal = site.apply(subdomain(image=NEW, driver="valkey"), check=False)
    assert "driver: it cannot change from postgres" in refusal.stderr
    site.deploy(subdomain(image=NEW), flags=["--force-conflicts"])
    assert starts(site) == before


@pytest.mark.soak
def test_a_standby_that_stays_away_cannot_fill_the_volume_and_is_seeded_again(site):
    site.deploy(subdomain("small", NEW, storage={"size": "256Mi"}, recovery="dry-run"))
    active, standby = site.pair("small")
    client, operator = site.client("small"), site.direct(active, operator=True)
    client.query("CREATE TABLE filler (text text)")

    def write(mebibytes):
        for _ in range(mebibytes // 4):
            client.query(
                "TRUNCATE filler; INSERT INTO filler SELECT repeat('x', 1000) FROM generate_series(1, 4000)"
            )

    def until_warned(text):
        until(
            lambda: text in json.dumps(site.get("engine", active)["status"]),
            f"the warning {text!r}",
            every_s=1,
        )

    with site.losing_nothing("small"):
        with site.faulty("cut", standby):
            until(lambda: "partner" not in site.record("small"), "the active to run alone")
            write(40)
            until_warned("over half of max_slot_wal_keep_size")
            until(lambda: scrape_masters(site).value("engine_ailments", engine=active), "the metric")
            write(300)
            until_warned("will copy afresh")
            operator.query("CHECKPOINT")
            assert operator.column("SELECT sum(size) FROM pg_ls_waldir()")[0] < 128 * 2**20
        site.until_well("small")
    assert site.pair("small") == (active, standby)
    assert site.direct(standby).column("SELECT count(*) FROM filler") == [4000]

"""Faults of engines, nodes and the control plane, with clients on the router and on every engine."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.monitoring import until_exported
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    shared_site.deploy(subdomain(image=NEW))


@pytest.fixture
def witness(site):
    site.until_well()
    with Witness(site) as watching:
        began = time.monotonic()
        until(lambda: watching.since(began, site.pair()[0], confirmed=True), "a confirmed write")
        yield watching
        site.until_well()


def until_writing(witness, via, count=1):
    now = time.monotonic()
    until(lambda: len(witness.since(now, via)) >= count, f"writes through {via}")


def last_change(site):
    epoch = site.record()["epoch"]
    until(
        lambda: [each for each in site.status().get("history", []) if each["move"]["epoch"] == epoch],
        "history",
    )
    return site.ask("history", "s1")["changes"][-1]


def test_a_crash_is_failed_over_without_waiting_for_the_fence(site, witness):
    old, new = site.pair()
    site.fault("kill", old)
    until_writing(witness, new)
    site.until_well()
    change = last_change(site)
    assert (change["kind"], change["old"], change["new"]) == ("Failover", old, new)
    assert any(proof in change["proof"] for proof in site.driver.CRASH_PROOFS)
    assert set(change["stages"]) == {"detect_ms", "fence_ms", "promote_ms", "route_ms"}
    assert change["new_position"] > 0
    assert f"{new} {change['new_position']}" in site.underway("history").stdout
    assert site.pair() == (new, old)


def test_a_frozen_active_is_replaced_and_confirms_nothing_when_it_wakes(site, witness):
    old, new = site.pair()
    with site.faulty("freeze", old):
        frozen = time.monotonic()
        until_writing(witness, new)
        until_writing(witness, "router")
    site.until_well()
    assert site.pair() == (new, old)
    assert site.driver.FENCE_PROOF in last_change(site)["proof"]
    assert not witness.since(frozen, old, confirmed=True)


@pytest.mark.only_on("valkey")
def test_an_isolated_active_is_sealed_and_so_replaced_with_no_wait_for_its_guard(site, witness):
    (old, new), login = site.pair(), site.target()
    beside = site.driver.Client("127.0.0.1", login.username, login.password)
    with site.faulty("cut", old):
        cut = time.monotonic()
        with (
            site.lab.entered_pod(site.namespace, f"{old}-0"),
            pytest.raises(site.driver.ERRORS, match="invalid"),
        ):
            beside.set("k", "v")
        until_writing(witness, "router", count=20)
        until_writing(witness, new)
    site.until_well()
    assert site.pair() == (new, old)
    assert site.driver.FENCE_PROOF in last_change(site)["proof"]
    assert not witness.since(cut, old, confirmed=True)


@pytest.fixture
def _without_the_barrier(site):
    def deploy(barrier, **settings):
        site.deploy(subdomain(image=NEW, **settings))
        until(lambda: site.record().get("barrier", "off") == barrier, f"the barrier to be {barrier}")

    deploy("off", durability="async")
    yield
    deploy("sealed")


@pytest.mark.only_on("valkey")
@pytest.mark.usefixtures("_without_the_barrier")
def test_under_async_it_stops_before_the_new_one_starts_and_its_writes_are_kept_aside(site, witness):
    old, new = site.pair()
    story, began = site.story(), time.monotonic()
    with site.faulty("cut", old):
        cut = time.monotonic()
        until_writing(witness, new, count=20)
        site.kill_leader("masters")
    site.until_well()

    assert site.pair() == (new, old)
    assert "has fenced itself" in last_change(site)["proof"]
    assert witness.since(began, old)[-1].ended < witness.since(began, new)[0].began
    stranded = witness.since(cut, old)
    assert stranded, "the client beside it was told OK for a while"
    assert not any(write.confirmed for write in stranded)
    assert witness.missing(stranded) == stranded
    until(lambda: ("s1", "SetAside") in story(), "the report")
    kept = site.shell(old, "cat set-aside-*/appendonlydir/*.aof")
    assert f"\n{stranded[-1].number}\n" in kept


@pytest.mark.only_on("postgres")
def test_an_isolated_active_acknowledges_nothing_and_its_waiting_commit_is_kept_aside(site, witness):
    old, new = site.pair()
    story, value, beside = site.story(), secrets.token_hex(8), site.direct(old)
    with site.lab.entered_pod(site.namespace, f"{old}-0"):
        beside.set("stranded", "not yet")
    with ThreadPoolExecutor() as pool, site.faulty("cut", old):
        cut = time.monotonic()
        stranded = pool.submit(beside.set, "stranded", value)
        until_writing(witness, new, count=20)
        assert not stranded.done(), "the commit waits"
        site.kill_leader("masters")
    site.until_well()

    assert site.pair() == (new, old)
    assert isinstance(stranded.exception(), site.driver.ERRORS)
    assert not witness.since(cut, old)
    assert site.client().get("stranded") == site.direct(old).get("stranded") == "not yet"
    until(lambda: ("s1", "SetAside") in story(), "the report")
    assert site.shell(old, f"grep -rl {value} set-aside*")


def test_an_active_that_comes_back_blank_wipes_nobody(site):
    site.until_well()
    old, new = site.pair()
    site.client().fill(100_000)
    site.driver.wipe(site, old)
    site.fault("kill", old)
    until(lambda: site.record()["active"]["engine"] == new, "the failover")
    site.until_well()
    for engine in (new, old):
        assert site.direct(engine).get("key100000") == "100000"
        assert site.direct(engine).size() >= 100_000
    site.client().erase()


def replace_pod_and_volume(site, engine):
    site.kubectl("delete", f"pvc/{engine}", f"pod/{engine}-0", "--grace-period=1", "--timeout=90s")


@pytest.mark.soak
def test_an_active_that_loses_its_pod_and_volume_is_seeded_again(site):
    site.until_well()
    old, new = site.pair()
    with Witness(site) as witness:
        until_writing(witness, old)
        site.fault("freeze", old)
        replace_pod_and_volume(site, old)
        until_writing(witness, new)
        site.until_well()
    assert site.pair() == (new, old)


@pytest.mark.soak
def test_if_it_was_alone_a_person_chooses_as_the_runbook_says(site):
    site.until_well()
    old, new = site.pair()
    site.client().set("early", "yes")
    until(lambda: site.direct(new).get("early") == "yes", "the copy")
    with site.faulty("cut", new):
        until(lambda: "partner" not in site.record(), "the active to run alone")
        site.fault("freeze", old)
    site.until_waiting("ActiveDown")
    replace_pod_and_volume(site, old)
    site.until_waiting("ChoiceNeeded")
    assert "--accept-loss" in site.underway("failover", "s1", "--to", new, check=False).stderr
    site.underway("failover", "s1", "--to", new, "--accept-loss")
    site.until_well()
    assert site.pair() == (new, old)
    assert site.direct(old).get("early") == "yes"


@pytest.mark.soak
def test_a_frozen_node_that_also_has_the_leading_masters(site):
    node = site.arrange_leaders(beside_active="masters")
    old, new = site.pair()
    with Witness(site) as witness:
        until_writing(witness, old)
        with site.faulty("freeze", node):
            until_writing(witness, new)
            assert site.get("pod", f"{old}-0")["status"]["containerStatuses"][0]["ready"]
        site.until_well()
    assert site.pair() == (new, old)
    assert site.driver.FENCE_PROOF in last_change(site)["proof"]


@pytest.mark.soak
def test_a_stale_standby_is_never_promoted_by_itself(site, witness):
    active, standby = site.pair()
    epoch = site.record()["epoch"]
    with site.faulty("cut", standby):
        until(lambda: "partner" not in site.record(), "the active to run alone")
        until_writing(witness, "router")
        assert "Unprotected for" in site.underway("status").stdout
        site.fault("freeze", active)
    try:
        site.until_waiting("ActiveDown")
        refusal = site.underway("failover", "s1", "--accept-loss", check=False)
        assert "may still be taking writes" in refusal.stderr
    finally:
        site.fault("heal", active)
    site.until_well()
    assert (site.pair(), site.record()["epoch"]) == ((active, standby), epoch)


def test_when_every_engine_was_down_the_recorded_active_is_opened(site, witness):
    pair, story = site.pair(), site.story()
    for kind in ("freeze", "kill", "heal"):
        for engine in reversed(pair):
            site.fault(kind, engine)
    until(lambda: ("s1", "Opened") in story(), "the active to be opened again")
    site.until_well()
    assert site.pair() == pair


@pytest.mark.soak
def test_writes_go_on_without_the_api_server(site, witness):
    before = site.record()["epoch"], site.pair(), site.pod_uids()
    with site.losing_nothing() as drill, site.faulty("kill", "c1"):
        # Long enough for both leaders to give up their Leases.
        written = drill.progress().acknowledged
        began = time.monotonic()
        until(lambda: witness.since(began + 10, "router", confirmed=True), "confirmed writes throughout")
        assert drill.progress().acknowledged > written
        assert "no answer from the API server" in site.underway("status", check=False).stderr
    site.until_well()
    assert (site.record()["epoch"], site.pair(), site.pod_uids()) == before


@pytest.mark.soak
def test_an_api_server_that_comes_and_goes_moves_nothing(site, witness):
    """Calls time out, are refused, and meet another writer of the Subdomain."""
    before = site.record()["epoch"], site.pair(), site.pod_uids()
    with site.losing_nothing():
        for kind, seconds in (
            ("freeze", 2),
            ("cut", 5),
            ("freeze", 12),
            ("kill", 1),
            ("cut", 8),
            ("freeze", 4),
        ):
            with site.faulty(kind, "c1-api"):
                due = time.monotonic() + seconds
                until(
                    lambda due=due: witness.since(due, "router", confirmed=True),
                    "confirmed writes throughout",
                )
            for turn in range(10):
                site.kubectl("annotate", "subdomain/s1", f"turn={turn}", "--overwrite", check=False)
        site.until_well()
    assert (site.record()["epoch"], site.pair(), site.pod_uids()) == before


@pytest.mark.soak
def test_strict_refuses_writes_rather_than_run_alone(site):
    site.deploy(subdomain(image=NEW, durability="strict"))
    active, standby = site.pair()
    client = site.client()
    with site.faulty("freeze", standby):
        until(lambda: not client.takes_writes(), "the active to refuse writes")
        until(lambda: site.condition("subdomain", "s1", "Available")["reason"] == "WritesRefused", "status")
        until_exported(site, "subdomain_writable", 0, subdomain="s1")
        assert not client.takes_writes()
    site.until_well()
    assert client.takes_writes()
    assert site.pair() == (active, standby)
    site.deploy(subdomain(image=NEW))

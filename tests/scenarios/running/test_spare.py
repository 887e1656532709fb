"""Planned work on a pair, which has a third engine for as long as the work lasts."""

import contextlib
import itertools
import os
import threading
import time
from collections import Counter
from random import Random

import pytest

from tests.support.drains import draining, finishes
from tests.support.plans import plan_of, until_all_happened, watch_events
from tests.support.site import ADAPTERS, NEW, OLD, subdomain
from tests.support.spares import never_alone
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]

S = "spared"
STRUCK = {f"struck-{driver}": driver for driver in ADAPTERS}
"""These pairs are upgraded side by side."""
REVISIONS = 30
"""An upgrade with a spare changes the record a little more often than this."""


@pytest.mark.parametrize("durability", ["available", "strict"])
def test_an_upgrade_and_drains_never_leave_one_copy(site, durability):
    name, new = durability, subdomain(durability, NEW, durability=durability)
    site.deploy(new | {"image": OLD})
    (active, standby), epoch, events = site.pair(name), site.record(name)["epoch"], watch_events(site)
    with never_alone(site, name):
        plan = plan_of(site, site.values_for(new), "-o", "json")
        site.deploy(new)
    assert "as a spare; it copies " in plan.stdout
    until_all_happened(plan, events)
    assert (site.pair(name), site.record(name)["epoch"]) == ((standby, active), epoch + 1)
    # The first is the standby by now, and the second the active.
    for engine in active, standby:
        with never_alone(site, name), draining(site, engine) as drain:
            finishes(drain)
    assert (site.pair(name), site.record(name)["epoch"]) == ((active, standby), epoch + 2)


def test_a_spare_that_the_cluster_refuses_holds_up_nothing_and_is_said(site):
    site.deploy(subdomain(S, OLD))
    claims, story = site.names("pvc"), site.story()
    site.kubectl("create", "quota", "claims", f"--hard=persistentvolumeclaims={len(claims)}")
    try:
        until(lambda: site.get("quota", "claims")["status"].get("used"), "the quota to be in force")
        with site.losing_nothing(S):
            site.apply(subdomain(S, NEW))
            until(lambda: site.condition("subdomain", S, "Spare")["reason"] == "NoSpare", "status to say so")
            assert "exceeded quota" in site.underway("status", check=False).stdout
            site.wait()
    finally:
        site.kubectl("delete", "quota", "claims")
    reasons = [reason for about, reason in story() if about == S]
    assert reasons.index("NoSpare") < reasons.index("Alone")
    assert (reasons.count("SpareAdded"), site.names("pvc")) == (1, claims)


def test_both_leaders_are_killed_while_the_spare_comes_and_goes(site):
    site.deploy(subdomain(S, NEW))
    with never_alone(site, S):
        site.apply(subdomain(S, OLD))
        until(lambda: site.record(S).get("spare", {}).get("engine"), "a spare")
        epoch = site.record(S)["epoch"]
        # A Release that was deleted by force leaves this behind, and it must not keep the spare.
        site.kubectl("annotate", "subdomain", S, "underway.dev/release=deleted")
        site.kill_leader("masters")
        until(lambda: site.record(S)["epoch"] > epoch, "the switchover", timeout_s=120)
        until(lambda: len(site.record(S)["members"]) == 2, "the spare's removal", timeout_s=120)
        site.kill_leader("agent")
        site.wait()


def destroy_volume(site, engine):
    """Nothing can be copied from the engine between its last write and the loss of its files."""
    site.fault("freeze", engine)
    try:
        site.shell(engine, "rm -rf ./* && sync")
        site.fault("kill", engine)
    finally:
        site.fault("heal", engine)


@contextlib.contextmanager
def writing(site, name, prefix):
    """Write gently, and read it all back afterwards. Drills side by side would starve a small machine."""
    client, errors = site.client(name), site.driver_of(name).ERRORS
    acknowledged, over = [], threading.Event()

    def write():
        for key in (f"{prefix}-{number}" for number in itertools.count()):
            if over.wait(0.03):
                return
            try:
                client.set(key, key)
                acknowledged.append(key)
            except errors:
                client.close()

    (thread := threading.Thread(target=write)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
    reader = site.client(name)
    lost = [key for key in acknowledged if reader.get(key) != key]
    print(f"{name}: {len(acknowledged)} acknowledged, {len(lost)} lost", flush=True)
    assert acknowledged and not lost


@pytest.mark.timeout(3600)
def test_destroying_the_active_s_volume_in_mid_upgrade_loses_nothing(site):
    """`SOAK_UPGRADES` is how many there are, and `SOAK_SEED` repeats their moments."""
    seed = int(os.environ.get("SOAK_SEED") or Random().randrange(10**6))
    random, names = Random(seed), list(STRUCK)
    print(f"SOAK_SEED={seed}")

    def pairs(image):
        return [subdomain(name, image, driver=driver) for name, driver in STRUCK.items()]

    site.deploy(*pairs(OLD))
    struck = Counter()

    def records():
        return {each["metadata"]["name"]: each["status"]["record"] for each in site.list("subdomains")}

    def strike_those_due(due):
        for name, record in records().items():
            if name in due and record["revision"] >= due[name]:
                del due[name]
                time.sleep(random.uniform(0, 0.5))
                record = site.record(name)
                destroy_volume(site, active := record["active"]["engine"])
                spare = record.get("spare", {}).get("engine")
                partner = record.get("partner", {}).get("engine")
                struck[record["phase"], "the spare is the partner" * (spare == partner)] += 1
                print(f"destroyed {active}: {record['phase']}, partner {partner}, {record.get('permit')}")
        return not due

    for number in range(int(os.environ.get("SOAK_UPGRADES", 20)) // len(names)):
        image = (NEW, OLD)[number % 2]
        with contextlib.ExitStack() as stack:
            for name in names:
                stack.enter_context(writing(site, name, number))
            before = records()
            due = {name: before[name]["revision"] + random.randint(1, REVISIONS) for name in names}
            site.apply(*pairs(image))
            until(lambda due=due: strike_those_due(due), "each moment to have come", timeout_s=240)
            for name in names:
                site.until_well(name)
        pods = site.engine_pods()
        assert len(pods) == 2 * len(names)
        assert {pod["spec"]["containers"][0]["image"] for pod in pods.values()} == {
            each.IMAGES[image] for each in ADAPTERS.values()
        }
    print(dict(struck))

"""Random faults under load. `SOAK_SEED` repeats their kinds and lengths."""

import collections
import contextlib
import os
import random
import time

from tests.support.site import NEW, OPERATORS, subdomain
from tests.support.waiting import until
from tests.support.witness import Witness
from underway.availability.health.brain import FAILED_S

FAULTS = {
    ("kill", "engine"): 8,
    ("freeze", "engine"): 5,
    ("cut", "engine"): 5,
    ("kill", "node"): 1,
    ("freeze", "node"): 2,
    ("cut", "node"): 2,
    ("kill", "leader"): 2,
    ("freeze", "cluster"): 1,
}
CLUSTER_CUTS = {("cut", "home"): 12, ("cut", "hub"): 4}
LONGEST_S = 7
LONGEST_CUT_S = 16
"""A cluster that is cut off takes longer to be noticed."""
SLOW_RECOVERY_S = 60


def strike(site, chance, faults):
    """The faults together, from their start to their healing. Returns the engines that they hit."""
    record = site.record()
    homes = {each: site.site_of(each) for each in record["members"]}
    nodes = {each: homes[each].node_of(f"{each}-0") for each in homes}
    engines = chance.sample(record["members"], len(faults))
    if chance.random() < 0.5 and record["active"]["engine"] not in engines:
        engines[0] = record["active"]["engine"]
    hit = set()
    with contextlib.ExitStack() as healing:
        for (kind, scope), engine in zip(faults, engines, strict=True):
            if scope == "leader":
                component = chance.choice(OPERATORS)
                (homes[engine] if component == "agent" else site).kill_leader(component)
                continue
            name = {"engine": engine, "node": nodes[engine], "home": homes[engine].cluster}.get(scope, "c1")
            healing.enter_context(site.faulty(kind, name))
            hit |= {
                each for each in nodes if name in (each, nodes[each], scope == "home" and homes[each].cluster)
            }
            longest_s = LONGEST_CUT_S if (kind, scope) in CLUSTER_CUTS else LONGEST_S
            # The length is the fault's own, drawn so that what follows meets every stage of a failover.
            ends = time.monotonic() + chance.uniform(0, longest_s) * ((kind, scope) != ("kill", "engine"))
            until(lambda ends=ends: time.monotonic() >= ends, "the fault to run its course")
    return hit


def draw(chance, kinds):
    """One fault, or now and then a second on top of it."""
    (first,) = chance.choices(list(kinds), list(kinds.values()))
    second = chance.choice(["kill", "freeze", "cut"]), "engine"
    return [first, second] if first[1] != "node" and chance.random() < 0.3 else [first]


def restarts(site):
    return {(each["engine"], each["at"]) for each in site.status().get("restarts", [])}


def may_look_failed(faults, seconds):
    """The brain restarts what stays silent, and a boot or a new leader adds to the silence of a fault."""
    return ("kill", "node") in faults or seconds > FAILED_S / 2


def recover(site, witness):
    """Returns the restarts that the brain had on record meanwhile. A retry clears that record."""
    began, seen, diagnosed = time.monotonic(), set(), False

    def diagnose_once_if_slow():
        nonlocal diagnosed
        if not diagnosed and time.monotonic() - began > SLOW_RECOVERY_S:
            diagnosed = True
            print(f"no recovery within {SLOW_RECOVERY_S} s:")
            site.diagnose()

    def disabled_or_well():
        diagnose_once_if_slow()
        seen.update(restarts(site))
        for each in (each for part in (site, *site.members.values()) for each in part.list("engines")):
            if each["status"].get("phase") == "Disabled":
                site.underway("retry", each["metadata"]["name"], check=False)
        try:
            site.until_well(timeout_s=15)
        except AssertionError:
            return False
        now = time.monotonic()
        return until(lambda: witness.since(now, "router", confirmed=True), "a confirmed write")

    until(disabled_or_well, "service to return", timeout_s=240)
    diagnose_once_if_slow()
    return seen | restarts(site)


def soak(site, faults, **settings):
    seed = int(os.environ.get("SOAK_SEED", random.randrange(10**6)))
    chance, tally = random.Random(seed), collections.Counter()
    kinds = FAULTS | (CLUSTER_CUTS if site.members else {})
    print(f"\nSOAK_SEED={seed}")
    site.deploy(subdomain(image=NEW, **settings))
    with Witness(site) as witness:
        known = recover(site, witness)
        struck = 0
        while struck < faults:
            before, began, drawn = site.record(), time.monotonic(), draw(chance, kinds)
            hit = strike(site, chance, drawn)
            excused = hit if may_look_failed(drawn, time.monotonic() - began) else set()
            restarted = recover(site, witness) - known
            known |= restarted
            moves, struck = site.record()["epoch"] - before["epoch"], struck + len(drawn)
            names = [" ".join(fault) for fault in drawn]
            print(f"{struck:3} {names} on {sorted(hit)}: {moves} failover, {time.monotonic() - began:.0f} s")
            assert moves <= len(hit) * (before["active"]["engine"] in hit), "a failover without a fault"
            assert {engine for engine, _ in restarted} <= excused, "a restart that no fault explains"
            tally.update(names + ["failovers"] * moves + ["restarts"] * len(restarted))
    confirmed = sum(write.confirmed for write in witness.writes)
    print(f"{struck} faults with {settings}: {dict(tally)}; {confirmed:,} confirmed writes, none lost")

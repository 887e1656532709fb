"""Random faults under load. `SOAK_SEED` repeats their kinds and lengths."""

import collections
import os
import random
import time

from tests.support.site import NEW, subdomain
from tests.support.status_watch import StatusWatch
from tests.support.strikes import CLUSTER_CUTS, FAULTS, Strike, draw
from tests.support.waiting import until
from tests.support.witness import Witness
from underway.availability.health.diagnosis import FAILED_S

SLOW_RECOVERY_S = 90
RESEED_AFTER_S = 20
"""Underway reseeds an engine by itself sooner than this, but only once an hour."""


class OnCall:
    """The person who does what status asks for after one strike."""

    def __init__(self, site, name, tampered=False):
        self._site, self._name, self._tampered = site, name, tampered
        self._began = time.monotonic()
        self._diagnosed = False
        self.did = []
        self.restarts = set()
        """Those that the brain had on record meanwhile. A retry clears that record."""

    def recover(self, witness):
        until(lambda: self._look() and self._well(witness), "service to return", timeout_s=240)
        self._look()
        # Over hundreds of faults the copies would fill the volumes.
        for engine in self._site.record(self._name)["members"]:
            self._site.site_of(engine).shell(engine, "rm -rf set-aside*", check=False)

    def _well(self, witness):
        """Both waits are short: conditions outlive dead masters, and status may yet ask for a person."""
        try:
            self._site.until_well(self._name, timeout_s=5)
            now = time.monotonic()
            return until(lambda: witness.since(now, "router", confirmed=True), "a confirmed write", 5)
        except AssertionError:
            return False

    def _look(self):
        site, waited_s = self._site, time.monotonic() - self._began
        if waited_s > SLOW_RECOVERY_S and not self._diagnosed:
            self._diagnosed = True
            print(f"no recovery within {SLOW_RECOVERY_S} s:")
            site.diagnose()
        status = site.status(self._name)
        self.restarts |= {(each["engine"], each["at"]) for each in status.get("restarts", [])}
        for each in (each for part in (site, *site.members.values()) for each in part.list("engines")):
            if each["status"].get("phase") == "Disabled":
                self._do("retry", each["metadata"]["name"])
        waiting = status.get("waiting", {})
        if waiting.get("reason") == "ChoiceNeeded":
            self._choose(waiting)
        elif (
            waiting.get("reason") == "KeepsExiting" and waited_s > RESEED_AFTER_S and "reseed" not in self.did
        ):
            engine = waiting["message"].split()[0]
            states = {each["name"]: each["state"] for each in status["engines"]}
            if engine != status["record"]["active"]["engine"] and states[engine] == "Down":
                self._do("reseed", engine)
        return True

    def _choose(self, waiting):
        message = waiting["message"]
        assert self._tampered or "had stored" not in message, f"a healthy volume has lost writes: {message}"
        # An engine that is merely away is waited for.
        if "cannot be read" not in message or "keeps exiting" in message:
            self._do(*waiting["next"].split()[1:], "--accept-loss")

    def _do(self, command, *argv):
        if self._site.underway(command, *argv, check=False).returncode == 0:
            self.did.append(command)


def soak(site, faults, kinds=FAULTS, name="s1", **settings):
    seed = int(os.environ.get("SOAK_SEED", random.randrange(10**6)))
    chance, tally = random.Random(seed), collections.Counter()
    kinds = kinds | (CLUSTER_CUTS if site.members else {})
    print(f"\nSOAK_SEED={seed}")
    site.deploy(subdomain(name, image=NEW, **settings))
    with Witness(site, name) as witness, StatusWatch(site, name) as status:
        (person := OnCall(site, name)).recover(witness)
        known, struck = person.restarts, 0
        while struck < faults:
            before, began, drawn = site.record(name), time.monotonic(), draw(chance, kinds)
            (strike := Strike(site, name, chance)).run(drawn)
            # The brain restarts what stays silent, and a new leader adds to the silence of a fault.
            excused = strike.hit if time.monotonic() - began > FAILED_S / 2 else strike.harmed
            (person := OnCall(site, name, tampered=drawn[0][0] in ("damage", "shorten"))).recover(witness)
            restarted, known = person.restarts - known, known | person.restarts
            moves, struck = site.record(name)["epoch"] - before["epoch"], struck + len(drawn)
            names = [" of the ".join(fault) for fault in drawn]
            outcome = ", ".join([f"{moves} failover", *person.did, f"{time.monotonic() - began:.0f} s"])
            print(f"{struck:3} {names} on {sorted(strike.hit)}: {outcome}", flush=True)
            assert moves <= len(strike.hit) * (before["active"]["engine"] in strike.hit), (
                "a failover without a fault, or of an engine that was only busy"
            )
            assert {engine for engine, _ in restarted} <= excused, "a restart that no fault explains"
            if lost := [write.ended for write in witness.write_off(strike.may_lose)]:
                print(f"    both restarted, which cost {len(lost)} writes of {max(lost) - min(lost):.2f} s")
            tally.update(names + person.did + ["failovers"] * moves + ["restarts"] * len(restarted))
            tally.update({"green looks": status.check(witness), "writes lost as allowed": len(lost)})
    assert tally["green looks"], "status was never seen green, so its check has shown nothing"
    confirmed = sum(write.confirmed for write in witness.writes)
    print(f"{struck} faults with {settings}: {dict(tally)}; {confirmed:,} confirmed writes kept")

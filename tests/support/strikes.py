"""The soak's faults. Each is a kind and what it is aimed at."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.hardships import HARDSHIPS
from tests.support.site import OPERATORS
from tests.support.volumes import full_volume
from tests.support.waiting import until
from underway.core import Refused

FAULTS = {
    ("kill", "engine"): 8,
    ("freeze", "engine"): 5,
    ("cut", "engine"): 5,
    ("kill", "node"): 2,
    ("freeze", "node"): 2,
    ("cut", "node"): 2,
    ("kill", "leader"): 2,
    ("freeze", "cluster"): 1,
    ("slow command", "active"): 3,
    ("long read", "standby"): 3,
}
VOLUME_FAULTS = {
    ("fill", "engine"): 3,
    ("damage", "engine"): 2,
    ("shorten", "active"): 2,
    ("power cut", "pair"): 2,
}
"""For volumes of the class `disk`."""
DELAYS = {("delay", "replication"): 6}
CLUSTER_CUTS = {("cut", "home"): 12, ("cut", "hub"): 4}
LONGEST_S = 7
LONGEST_CUT_S = 16
"""A cluster that is cut off takes longer to be noticed."""
BUSY_S = 4.0
"""An engine that is silent for less than this is well within the default `unresponsiveSeconds`."""


def draw(chance, kinds):
    """One fault, or now and then a second on top of it."""
    (first,) = chance.choices(list(kinds), list(kinds.values()))
    second = chance.choice(["kill", "freeze", "cut"]), "engine"
    if first[0] == "long read":
        return [first, (chance.choice(["kill", "switch over"]), "active")]
    if first in DELAYS:
        return [first, (chance.choice(["kill", "cut"]), "active")]
    alone = first[1] in ("node", "active") or first in VOLUME_FAULTS
    return [first, second] if not alone and chance.random() < 0.3 else [first]


class Strike:
    """Some faults together, from their start to their healing."""

    def __init__(self, site, name, chance):
        self._site, self._name, self._chance = site, name, chance
        self._hardships = HARDSHIPS[site.driver.NAME]
        self._record = site.record(name)
        self._active, self._partner = site.pair(name)
        self._homes = {each: site.site_of(each) for each in self._record["members"]}
        self._nodes = {each: home.node_of(f"{each}-0") for each, home in self._homes.items()}
        self._healing = contextlib.ExitStack()
        self._killed_at = {}
        self.hit = set()
        """The engines that it gave a reason to be replaced. One that was only busy is not among them."""
        self.harmed = set()
        """Those of them that may need a restart or a reseed."""

    @property
    def may_lose(self):
        """From when until when confirmed writes may be lost, which is only where both of a pair restart."""
        moments = [self._killed_at.get(each) for each in (self._active, self._partner)]
        cost_s = self._hardships.RESTART_COSTS_S
        return (min(moments) - cost_s, max(moments) + cost_s) if cost_s and all(moments) else None

    def run(self, faults):
        members, chance = self._record["members"], self._chance
        engines = chance.sample(members, len(faults))
        if chance.random() < 0.5 and self._active not in engines:
            engines[0] = self._active
        began = time.monotonic()
        with self._healing:
            for (kind, scope), engine in zip(faults, engines, strict=True):
                aim = self._active if scope == "active" else engine
                if kind in ("kill", "freeze", "cut"):
                    self._lab_fault(kind, scope, aim)
                else:
                    getattr(self, f"_{kind.replace(' ', '_')}")(aim)
        if faults == [("freeze", "engine")] and time.monotonic() - began < BUSY_S:
            self.hit.clear()

    def _lab_fault(self, kind, scope, engine):
        site, nodes, homes = self._site, self._nodes, self._homes
        if scope == "leader":
            component = self._chance.choice(OPERATORS)
            (homes[engine] if component == "agent" else site).kill_leader(component)
            return
        places = {"node": nodes[engine], "home": homes[engine].cluster, "cluster": "c1", "hub": "c1"}
        name = places.get(scope, engine)
        hit = {each for each in nodes if name in (each, nodes[each], scope == "home" and homes[each].cluster)}
        self.hit |= hit
        if kind == "kill":
            self._killed_at |= dict.fromkeys(hit, time.monotonic())
            self.harmed |= hit if scope == "node" else set()
        self._healing.enter_context(site.faulty(kind, name))
        if kind != "kill" or scope == "node":
            self._last(LONGEST_CUT_S if (kind, scope) in CLUSTER_CUTS else LONGEST_S)

    def _last(self, longest_s, shortest_s=0):
        """The length is the fault's own, drawn so that what follows meets every stage of a failover."""
        ends = time.monotonic() + self._chance.uniform(shortest_s, longest_s)
        until(lambda: time.monotonic() >= ends, "the fault to run its course")

    def _slow_command(self, _):
        with contextlib.closing(self._site.client(self._name)) as client:
            self._hardships.keep_busy(client, self._chance.uniform(1, BUSY_S))

    def _long_read(self, _):
        """The reader goes straight to the partner, since the read Service may lead to any standby."""
        active = self._healing.enter_context(contextlib.closing(self._site.client(self._name)))
        reader = self._healing.enter_context(
            contextlib.closing(self._homes[self._partner].direct(self._partner))
        )
        read, hinder = self._hardships.long_read(active, reader, LONGEST_S)
        # Whatever follows may end the read with an error.
        self._healing.enter_context(ThreadPoolExecutor()).submit(read)
        hinder()
        self._last(2)

    def _delay(self, _):
        """The partner applies nothing for a while, so the active has writes that a failover will lack."""
        self._homes[self._partner].stall(self._partner, 1.5)
        self._last(1, shortest_s=0.1)

    def _switch_over(self, active):
        self.hit.add(active)
        # It may be refused, with the cause.
        with contextlib.suppress(Refused):
            self._site.switch_over(self._name)

    def _fill(self, engine):
        self.hit.add(engine)
        self.harmed.add(engine)
        self._healing.enter_context(full_volume(self._site, engine))
        self._last(2 * LONGEST_S, shortest_s=2)

    def _damage(self, engine):
        self._restart([engine], lambda: self._homes[engine].shell(engine, self._hardships.DAMAGE))

    def _shorten(self, active):
        """With its partner alive, a failover would hide what the short copy does."""
        home = self._homes[active]
        script = self._hardships.way_back(home, active)
        self._last(LONGEST_S, shortest_s=3)
        self._restart([active, self._partner], lambda: home.shell(active, script))

    def _power_cut(self, _):
        nodes = {self._nodes[each] for each in (self._active, self._partner)}
        self._restart([each for each, node in self._nodes.items() if node in nodes], lambda: None, nodes)
        self._last(LONGEST_S)

    def _restart(self, engines, tamper, nodes=None):
        """All are frozen first, so that none outlives another."""
        self.hit.update(engines)
        self.harmed.update(engines)
        self._killed_at |= dict.fromkeys(engines, time.monotonic())
        for name in nodes or engines:
            self._healing.enter_context(self._site.faulty("freeze", name))
        tamper()
        for name in nodes or reversed(engines):
            self._site.fault("kill", name)

"""The world on a virtual clock: pods, the agent's probes, replication, clients and faults."""

import heapq
from dataclasses import dataclass
from functools import partial
from itertools import count

from msgspec.structs import replace

from tests.availability import builders
from tests.availability.builders import NAMES, SELF_FENCE_S
from tests.availability.proof import checker
from tests.availability.proof.engine import Engine
from tests.availability.proof.world import AGENT, World, link
from underway.api import EngineSpec
from underway.clusters.link.messages import Await, DropEngine, PutEngine, SetAside

TICK_S = 0.25
BROKEN_IMAGE = "valkey:never-starts"


@dataclass
class Pod:
    """An Engine resource, and how far its engine-operator has got."""

    spec: EngineSpec
    phase: str = "WaitingForPods"
    due_at: float = 0.0
    loaded_at: float = 0.0
    frozen_until: float = 0.0
    with_volume: bool = False


class Cluster:
    def __init__(self, random, record, wiring):
        self.now = 0.0
        self.story = []
        self.pods = {}
        self.heard = {}
        self.agent_back_at = 0.0
        self.barrier = random.choice(("off", "sealed"))
        self._random = random
        self._wiring = wiring
        self._sites = random.choice((1, 1, 2, 5))
        self._world = World(record, tuple(Engine(name) for name in NAMES))
        self._agenda = []
        self._numbers = count(1)
        self._acknowledged_at = {}

    @property
    def world(self):
        return self._world

    @world.setter
    def world(self, world):
        self._world = world
        checker.check(world)

    @property
    def agent_is_here(self):
        return self.now >= self.agent_back_at

    def site_of(self, engine):
        return f"c{NAMES.index(engine) % self._sites}"

    def tell(self, event):
        self.story.append(f"{self.now:7.2f} {event}")

    def later(self, delay_s, action):
        heapq.heappush(self._agenda, (self.now + delay_s, next(self._numbers), action))

    def tick(self):
        self.now += TICK_S
        while self._agenda and self._agenda[0][0] <= self.now:
            heapq.heappop(self._agenda)[-1]()
        self._lapse_guards()
        for name in list(self.pods):
            self._operate(name)
        self.flow()
        for name in self.pods:
            if self._random.random() < 0.9:
                self.report(name)

    def flow(self):
        """Standbys copy, mostly; then clients write to any engine that lets them, and routers reply."""
        for name, pod in self.pods.items():
            ready = self.now >= pod.loaded_at and self._random.random() < 0.7
            if ready and (after := self.world.replicate(name, self._random.choice((1, 100)))):
                self.world = after
            engine = self.world.engine(name)
            if engine.linked and self.world.streams(engine.posture.source, name):
                self._acknowledged_at[engine.posture.source, name] = self.now
        for name, pod in self.pods.items():
            # Clients learn of a sub-domain only once it has its stamp.
            served = self.world.record.stamped_epoch and self.now >= pod.frozen_until
            engine = self.world.engine(name)
            if served and engine.takes_writes and self._random.random() < 0.3:
                write = self.world.write_through_the_barrier if engine.posture.sealed else self.world.write
                self.world = write(name, next(self._numbers))
            if self._random.random() < 0.5 and (writes := self.world.releasable(engine, self._wiring)):
                self.world = self.world.release(writes)

    def report(self, name):
        pod, engine = self.pods.get(name), self.world.engine(name)
        # From a site of its own, a cut is a silence.
        silent = self._sites > 1 and link(AGENT, name) in self.world.cuts
        if pod and self.agent_is_here and not silent:
            state = engine.state() if self.world.answers(name) else None
            if state and self.now < pod.loaded_at:
                state = replace(state, loading=True, stamp=None, blank=True)
            if state and name in self.world.unheard():
                state = replace(state, source_quiet=True)
            self.heard[name] = builders.heard(
                name, state, self.now, engine.admitted, spec=pod.spec, phase=pod.phase
            )

    def perform(self, call):
        """Whether the agent has carried it out."""
        if not self.agent_is_here:
            return False
        name = call.engine
        if isinstance(call, PutEngine | DropEngine):
            done = name not in self.pods or call.revision >= self.world.engine(name).stored
            if done:
                self._change_pod(call)
        elif isinstance(call, Await | SetAside):
            done = True
        elif done := self.world.answers(name) and self.world.perform(call, self._wiring):
            self.world = done
        self.report(name)
        return bool(done)

    def restart_agent(self):
        self.tell("the agent restarts")
        self.agent_back_at = self.now + self._random.choice((0, 1, 6))
        self.world = self.world.restart_agent(self._wiring)

    def strike(self):
        """One fault, which ends by itself."""
        random, record = self._random, self.world.record
        name = random.choice([record.active.engine, *record.members])
        if name in self.pods:
            fault = random.choice((self._crash, self._crash, self._cut, self._isolate, self._freeze))
            fault(name, random.choice((0.3, 1, 2, 4, 8, 20)))

    def _crash(self, name, for_s):
        length, pod = len(self.world.engine(name).log), self.pods[name]
        kept = max(0, length - self._random.choice((0, 0, 1, 3, length)))
        self.tell(f"{name} crashes for {for_s} s, keeping {kept} of {length} entries")
        pod.due_at = self.now + for_s
        self.world = self.world.crash(name, kept)

    def _cut(self, name, for_s):
        other = self._random.choice([AGENT, *(other for other in self.pods if other != name)])
        self.tell(f"{name} is cut off from {other} for {for_s} s")
        self._sever({link(name, other)}, for_s)

    def _isolate(self, name, for_s):
        self.tell(f"{name} is isolated for {for_s} s")
        self._sever(self.world.links_of(name), for_s)

    def _freeze(self, name, for_s):
        self.tell(f"{name} freezes for {for_s} s")
        self.pods[name].frozen_until = self.now + for_s
        self._sever(self.world.links_of(name), for_s)

    def _sever(self, links, for_s):
        self.world = self.world.cut(links)
        self.later(for_s, partial(self._heal, links))

    def _heal(self, links):
        self.world = self.world.heal(links)

    def _lapse_guards(self):
        for source, follower in self.world.silent_followers():
            hung_up = link(source, follower) not in self.world.cuts and self._random.random() < 0.5
            if hung_up or self.now - self._acknowledged_at[source, follower] >= SELF_FENCE_S:
                self.world = self.world.lapse(source, follower)

    def _change_pod(self, call):
        name, pod = call.engine, self.pods.get(call.engine)
        due_at = self.now + self._random.uniform(0, 2)
        if isinstance(call, DropEngine):
            if pod:
                self.tell(f"{name} is dropped")
                pod.phase, pod.due_at, pod.with_volume = "Removing", due_at, call.with_volume
        elif pod is None:
            self.tell(f"{name} is created with {call.spec.image}")
            self.pods[name] = Pod(call.spec, due_at=due_at)
        elif pod.spec != call.spec and pod.phase != "Removing":
            self.tell(f"{name} is given {call.spec.image}")
            pod.spec, pod.phase, pod.due_at = call.spec, "Stopping", due_at

    def _operate(self, name):
        pod = self.pods[name]
        if self.now < pod.due_at:
            return
        if pod.phase == "Stopping" and self.agent_is_here:
            self.world = self.world.stop(name)
            pod.phase, pod.due_at = "WaitingForPods", self.now + self._random.uniform(0, 3)
        elif pod.phase == "Removing" and self.agent_is_here:
            self.world = self.world.stop(name).without_revision(name)
            if pod.with_volume:
                self.world = self.world.erase(name)
            del self.pods[name]
            self.heard.pop(name, None)
        elif pod.phase in ("WaitingForPods", "Running") and pod.spec.image != BROKEN_IMAGE:
            if not self.world.engine(name).up:
                self.world = self.world.start(name)
                pod.loaded_at = self.now + self._random.choice((0, 0, 1))
            if self.world.answers(name):
                pod.phase = "Running"

"""One long history from one seed: install, a time of trouble, recovery, and then an upgrade."""

import contextlib
from random import Random

from msgspec.structs import replace

from tests.availability import builders
from tests.availability.proof.checker import Violation
from tests.availability.proof.cluster import BROKEN_IMAGE, Cluster
from tests.availability.proof.masters import Masters
from tests.availability.proof.wiring import REAL
from underway.api import SubdomainSpec, Wait
from underway.availability import ask_switchover
from underway.availability.requests import choose_active
from underway.core import Refused, Unavailable
from underway.masters.topology import next_step

TROUBLE_S = 60
RECOVERY_S = 180
_AFTERMATH_S = 20
"""No fault and no delayed call lasts longer."""


class NoRecovery(Violation):
    pass


class NeedlessQuestion(Violation):
    pass


class DisorderlyUpgrade(Violation):
    pass


def simulate(seed, wiring=REAL):
    """The commits of the history. A violation is raised with the seed and the story as a note."""
    simulation = _Simulation(Random(seed), wiring)
    try:
        simulation.run()
    except Exception as error:
        story = "\n".join(simulation.cluster.story)
        error.add_note(
            f"{story}\nreplay with: PROOF_SEED={seed} pytest tests/availability/proof -k test_a_history"
        )
        raise
    return simulation.commits


class _Simulation:
    def __init__(self, random, wiring):
        self._random = random
        self._wiring = wiring
        self._spec = SubdomainSpec(driver="valkey", image="valkey:1", operator_version="1")
        self._resize()
        self.commits = []
        self.cluster = Cluster(random, builders.new_record(durability=self._spec.durability), wiring)
        self._leader = Masters(random, self.cluster, wiring, self.commits)
        self._deposed = []

    def run(self):
        self._settle()
        self._trouble()
        self._settle()
        self._upgrade()

    def _tick(self):
        self.cluster.tick()
        for masters in (self._leader, *self._deposed):
            masters.turn(self._spec)
        self._answer_question()

    def _trouble(self):
        random, cluster = self._random, self.cluster
        # A third of the histories have planned work only, and must lose no write at all.
        fault_chance = random.choice((0, 0.015, 0.05))
        delay_chance = random.choice((0, 0.03))
        events = (
            *(
                self._change_image,
                self._change_image,
                self._change_size,
                self._switch_over,
                self._switch_over,
            ),
            *(self._change_leader, cluster.restart_agent, self._change_barrier),
        )
        end = cluster.now + TROUBLE_S
        while cluster.now < end:
            self._leader.delay_chance = delay_chance
            busy = cluster.world.record.phase != "Serving"
            if random.random() < fault_chance * (3 if busy else 1):
                cluster.strike()
            if random.random() < 0.04:
                random.choice(events)()
            self._tick()
        cluster.tell("the trouble ends")
        self._leader.delay_chance = 0
        if self._spec.image == BROKEN_IMAGE:
            self._want(image="valkey:1")
        while cluster.now < end + _AFTERMATH_S:
            self._tick()

    def _want(self, **changes):
        self.cluster.tell(f"the spec gets {changes}")
        self._spec = replace(self._spec, **changes)

    def _change_image(self):
        """With so few images, many changes revert an earlier one."""
        self._want(image=self._random.choice(("valkey:1", "valkey:1", "valkey:2", "valkey:2", BROKEN_IMAGE)))

    def _resize(self):
        engines = self._random.choice((1, 2, 2, 2, 2, 3, 3, 4, 5))
        durability = self._random.choice(("available", "strict")) if engines > 1 else "available"
        spare = self._random.choice(("auto", "auto", "never"))
        self._spec = replace(self._spec, engines=engines, durability=durability, spare=spare)

    def _change_size(self):
        self._resize()
        self.cluster.tell(
            f"the spec gets {self._spec.engines} engines, {self._spec.durability}, spare {self._spec.spare}"
        )

    def _change_barrier(self):
        self.cluster.barrier = self._random.choice(("off", "on", "sealed"))
        self.cluster.tell(f"the barrier is to be {self.cluster.barrier}")

    def _switch_over(self):
        target = self._random.choice((None, *self.cluster.world.record.members))
        with contextlib.suppress(Refused, Unavailable):
            self._leader.commit(ask_switchover(self._leader.snapshot(), target))

    def _change_leader(self):
        self.cluster.tell("the leader changes")
        old, self._leader = self._leader, Masters(self._random, self.cluster, self._wiring, self.commits)
        old.depose()
        self._deposed.append(old)
        self.cluster.later(self._random.uniform(0, 5), lambda: self._deposed.remove(old))

    def _answer_question(self):
        """A person who is asked chooses the engine with the latest data."""
        world = self.cluster.world
        if world.record.phase != "Stopped":
            return
        snapshot = self._leader.snapshot()
        step = self._wiring.decide(snapshot)
        if not (isinstance(step, Wait) and step.reason == "ChoiceNeeded"):
            return
        active, *rivals = map(world.engine, (world.record.active.engine, *world.record.rivals))
        longest = max(len(world.engine(each).log) for each in world.record.members)
        whole = active.epoch >= world.record.stamped_epoch and len(active.log) == longest
        if not world.ledger.faulted or (
            whole and all(snapshot.usable(each.name) for each in (active, *rivals))
        ):
            raise NeedlessQuestion(step.message)
        best = max(
            map(world.engine, world.record.members), key=lambda engine: (engine.epoch, len(engine.log))
        )
        with contextlib.suppress(Refused):
            choice = choose_active(snapshot, best.name, accept_loss=True)
            self.cluster.tell(f"{step.message}: {choice.message}")
            self.cluster.world = world.accept_loss(choice.record)
            self.commits.append(choice)

    def _settle(self):
        deadline = self.cluster.now + RECOVERY_S
        while unfinished := self._unfinished():
            if self.cluster.now >= deadline:
                raise NoRecovery(f"{unfinished}\n{self.cluster.world.record}")
            self._tick()

    def _unfinished(self):
        world, pods, spec = self.cluster.world, self.cluster.pods, self._spec
        record, active = world.record, world.engine(world.record.active.engine)
        steps = self._wiring.decide(self._leader.snapshot()), next_step(self._leader.rollout(spec))
        if any(steps):
            return f"the failover controller and the rollout are at {steps}"
        if not active.takes_writes or self._leader.routed != active.name:
            return f"{active.name} does not serve"
        if [pod.spec.image for pod in pods.values()] != [spec.image] * spec.engines:
            return f"the engines are not as the spec wants them: {pods}"
        if record.barrier != self.cluster.barrier:
            return f"the barrier is {record.barrier}"
        if record.durability != spec.durability or (spec.engines > 1 and record.partner is None):
            return "the record is weaker than the spec wants it"
        return None

    def _upgrade(self):
        record, first = self.cluster.world.record, len(self.commits)
        self._want(image="valkey:3")
        self._settle()
        commits = self.commits[first:]
        stopped = [each.record.permit.engine for each in commits if each.reason == "PermitGranted"]
        reasons = [each.reason for each in commits]
        if reasons.count("SpareAdded") != self._spec.takes_spare or (
            self._spec.takes_spare and "Alone" in reasons
        ):
            raise DisorderlyUpgrade(f"with spare {self._spec.spare}, the steps were {reasons}")
        stopped = [each for each in stopped if each in record.members]
        if sorted(stopped) != sorted(record.members) or stopped[-1] != record.active.engine:
            raise DisorderlyUpgrade(f"{record.active.engine} was active, and the order was {stopped}")
        moves = [each.reason for each in commits if each.reason in ("Switched", "FailingOver")]
        if moves != ["Switched"] * (len(record.members) > 1):
            raise DisorderlyUpgrade(f"the active moved by {moves}")

"""The engines, their agent, the network and the record. Each event returns the world after it."""

from typing import NamedTuple

from msgspec.structs import replace

from tests.availability import builders
from tests.availability.builders import E1, E2, IDENTITY, NAMES
from tests.availability.proof import checker
from tests.availability.proof.engine import Engine, Write
from underway.api import EPOCHS_PER_GENERATION, REVISIONS_PER_GENERATION, Record
from underway.clusters.link.messages import Admit, Assume, WriteStamp
from underway.drivers import Posture, Stamp

AGENT = "the agent"
_INDEX = {name: index for index, name in enumerate(NAMES)}


def link(one, other):
    return frozenset((one, other))


class World(NamedTuple):
    record: Record
    engines: tuple[Engine, ...]
    cuts: frozenset[frozenset[str]] = frozenset()
    ledger: checker.Ledger = checker.Ledger()
    busy: str | None = None
    """The engine that is in a long command. That is no fault."""
    forced: str | None = None
    """The engine that a person has opened without the hub, for as long as the hub cannot hear of it."""
    held: frozenset[Write] = frozenset()
    """A router holds the replies to these. It may be late, frozen or cut off, and so acts at any time.

    One that restarts only forgets them.
    """

    def engine(self, name):
        return self.engines[_INDEX[name]]

    def runs(self, process):
        engine = self.engine(process.engine)
        return engine.up and engine.process == process

    def answers(self, name):
        return (
            self.engine(name).up
            and link(AGENT, name) not in self.cuts
            and name not in (self.busy, self.forced)
        )

    def streams(self, source, follower):
        engine = self.engine(follower)
        return engine.linked and engine.posture.source == source and link(source, follower) not in self.cuts

    def silent_followers(self):
        """Each source and follower where the one still counts the other, but hears from it no more."""
        return [
            (source.name, follower)
            for source in self.engines
            for follower in sorted(source.counted)
            if not self.streams(source.name, follower)
        ]

    def unheard(self):
        """The standbys in another cluster than the active that hear no source, while there is a cut."""
        return frozenset(
            engine.name
            for engine in self.engines
            if self.cuts
            and not self.streams(engine.posture.source, engine.name)
            and self.record.cluster_of(self.record.active.engine) != self.record.cluster_of(engine.name)
        )

    def with_engine(self, engine):
        """Followers lose their connection when they are no longer admitted, or the history changes."""
        index = _INDEX[engine.name]
        engines, before = list(self.engines), self.engines[index]
        engines[index] = engine
        for name in before.posture.followers:
            follower = self.engine(name)
            dropped = engine.history != before.history or name not in engine.posture.followers
            if dropped and follower.linked and follower.posture.source == engine.name:
                engines[_INDEX[name]] = follower._replace(linked=False)
        return self._replace(engines=tuple(engines))

    def acknowledges(self, engine):
        """A client could be told that a write has succeeded there."""
        followed = any(self.streams(engine.name, each) for each in engine.posture.followers)
        return engine.takes_writes and (engine.alone or followed or not engine.posture.sealed)

    def write_through_the_barrier(self, name, number):
        engine = self.engine(name)
        write = Write(number, engine.history)
        return self.with_engine(engine._replace(log=(*engine.log, write)))._replace(held=self.held | {write})

    def release(self, writes):
        """A router has acknowledged these, so no failover is excused for losing them."""
        ledger = self.ledger._replace(confirmed=self.ledger.confirmed | writes)
        return self._replace(held=self.held - writes, ledger=ledger)

    def releasable(self, engine, wiring):
        return frozenset(each for each in self.held if wiring.may_release(each, engine))

    def write(self, name, number):
        """A client writes past the barrier."""
        engine = self.engine(name)
        write = Write(number, engine.history)
        ledger = self.ledger._replace(acknowledged=self.ledger.acknowledged | {write})
        return self.with_engine(engine._replace(log=(*engine.log, write)))._replace(ledger=ledger)

    def replicate(self, name, entries=1):
        """The follower's next step: connect, or acknowledge and copy. None if it has none."""
        before = follower = self.engine(name)
        if follower.posture.source is None or link(name, follower.posture.source) in self.cuts:
            return None
        source = self.engine(follower.posture.source)
        if not follower.linked:
            if name not in source.posture.followers or not (source.primary or source.linked):
                return None
            follower = follower.linked_to(source)
        elif name in source.counted or not source.primary:
            if len(follower.log) >= len(source.log):
                return None
            follower = follower._replace(log=follower.log + source.log[len(follower.log) :][:entries])
        world = self.with_engine(follower)
        if not source.primary:
            return world
        world = world.with_engine(source._replace(counted=source.counted | {name}))
        # Every client waits for confirmation, and any direct follower gives it.
        arrived = follower.log[len(before.log) if before.linked else 0 :]
        confirmed = {each for each in arrived if isinstance(each, Write) and each.history == source.history}
        return world.release(confirmed)

    def lapse(self, source, follower):
        engine = self.engine(source)
        return self.with_engine(engine._replace(counted=engine.counted - {follower}))

    def cut(self, links):
        return self._replace(cuts=self.cuts | links, ledger=self.ledger._replace(faulted=True))

    def heal(self, links):
        return self._replace(cuts=self.cuts - links, forced=None)

    def links_of(self, name):
        others = (AGENT, *(engine.name for engine in self.engines if engine.name != name))
        return frozenset(link(name, other) for other in others)

    def crash(self, name, kept):
        return self._replace(ledger=self.ledger._replace(faulted=True))._end(name, kept)

    def damage(self, name):
        world = self.crash(name, len(self.engine(name).log))
        return world.with_engine(world.engine(name)._replace(damaged=True))

    def lose_the_hub(self, name):
        """The hub's site dies, with E1. A person forces `name`, whose site the hub then cannot reach."""
        world = self.crash(E1, len(self.engine(E1).log)).cut(self.links_of(name))
        world = world.with_engine(world.engine(name).assuming(Posture("open")))
        engine, stamp = world.engine(name), Stamp(IDENTITY, EPOCHS_PER_GENERATION)
        revisions = dict.fromkeys(("admitted", "stored"), REVISIONS_PER_GENERATION)
        world = world.with_engine(engine._replace(log=(*engine.log, stamp), **revisions))
        return world._replace(forced=name, ledger=world.ledger.limited_to(engine.log))

    def stop(self, name):
        checker.check_planned_stop(self, name)
        return self._end(name, len(self.engine(name).log))

    def _end(self, name, kept):
        world = self.with_engine(self.engine(name).stopped(kept))
        return world._replace(ledger=checker.after_crash(world))

    def start(self, name):
        return self.with_engine(self.engine(name).started())

    def without_revision(self, name):
        """The stored revision goes with the Engine resource. The volume stays."""
        return self.with_engine(self.engine(name)._replace(admitted=0, stored=0))

    def erase(self, name):
        checker.check_erasure(self, name)
        return self.with_engine(self.engine(name)._replace(log=(), loaded=0))

    def restart_agent(self, wiring):
        engines = (engine._replace(admitted=wiring.recalled_revision(engine)) for engine in self.engines)
        return self._replace(engines=tuple(engines))

    def perform(self, call, wiring):
        """The agent's admission, and then the call's effect. None if it is refused."""
        engine = self.engine(call.engine)
        if not engine.up or call.engine == self.forced or wiring.is_late(engine, call):
            return None
        if not isinstance(call, Admit) and call.incarnation != engine.process.incarnation:
            return None
        if isinstance(call, Assume) and (engine.posture.mode, call.posture.mode) == ("following", "fenced"):
            return None
        engine = engine._replace(admitted=call.revision, stored=max(engine.stored, call.revision))
        if isinstance(call, Assume):
            engine = engine.assuming(call.posture)
        elif isinstance(call, WriteStamp) and engine.takes_writes and engine.stamp != call.stamp:
            # A repeated stamp is left out, or a leader with stale reports would grow the log without end.
            engine = engine._replace(log=(*engine.log, call.stamp))
        return self.with_engine(engine)

    def swap(self, record, seen_running, over, wiring):
        """Compare and swap. None if the record is no longer at revision `over`."""
        if over != self.record.revision:
            return None
        world = self._replace(record=record)
        if self.held:
            history = wiring.inherits(self.record, record, self.engine(record.active.engine).copied_history)
            world = world.release(frozenset(each for each in self.held if each.history == history))
        return world._replace(ledger=checker.after_commit(self.record, world, seen_running))

    def accept_loss(self, record):
        return self._replace(
            record=record, ledger=self.ledger.limited_to(self.engine(record.active.engine).log)
        )


def serving_world(size, durability, homes=(), barrier="off"):
    """E1 is active, E2 is its partner, and any others follow E2."""
    record = builders.record(members=NAMES[:size], durability=durability, homes=homes[:size], barrier=barrier)
    spares = record.members[2:]
    postures = [
        builders.guarded(E2),
        builders.following(E1, *spares),
        *[builders.following(E2)] * len(spares),
    ]
    engines = (
        Engine(name, admitted=record.revision, stored=record.revision)
        .started()
        ._replace(
            posture=replace(posture, sealed=record.sealing),
            log=(Stamp(IDENTITY, 1),),
            history="first",
            linked=name != E1,
            counted=frozenset({E2} if name == E1 else ()),
        )
        for name, posture in zip(record.members, postures, strict=True)
    )
    return World(record, tuple(engines))

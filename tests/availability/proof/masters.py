"""One leader of the masters takes its operators' turns here, on the real decisions."""

import dataclasses
from functools import partial

from tests.availability import builders
from underway.api import Home
from underway.availability import Commit, Routed, Send
from underway.availability.timeline import Timeline
from underway.clusters.link.messages import Await, SetRoute
from underway.clusters.placement import Advice
from underway.drivers import all_drivers
from underway.masters.topology import Rollout, demand, next_step
from underway.masters.topology.impl.durations import Durations

_STEPS_PER_TICK = 6

_DRIVER = all_drivers()["valkey"]


class Masters:
    def __init__(self, random, cluster, wiring, commits):
        """Each commit that wins the record is added to `commits`."""
        self.routed = Routed.UNKNOWN
        self.delay_chance = 0.0
        self._random = random
        self._cluster = cluster
        self._wiring = wiring
        self._commits = commits
        self._timeline = Timeline()
        self._durations = Durations()
        self._stale_record = None
        self._blocked_until = 0.0

    def depose(self):
        """From now on it learns of no change of the record, and goes on acting all the same."""
        self._stale_record = self._cluster.world.record

    def snapshot(self):
        cluster = self._cluster
        record = self._stale_record or cluster.world.record
        return builders.snapshot(
            record,
            self._timeline.observations(record, cluster.heard, cluster.now),
            addresses={name: heard.report.address for name, heard in cluster.heard.items()},
            routed=self.routed,
            barrier=cluster.barrier,
            phase_s=self._timeline.phase_s(record, cluster.now),
        )

    def rollout(self, spec):
        reports = {name: heard.report for name, heard in sorted(self._cluster.heard.items())}
        rollout = Rollout(
            snapshot=self.snapshot(), spec=spec, driver=_DRIVER, reports=reports, now=self._cluster.now
        )
        rollout = self._durations.timed(rollout)
        engine = demand(rollout).next
        # A deposed leader sees engines that its record lacks, and may ask for one more than the model has.
        known = engine in builders.NAMES
        home = Home(engine=engine, cluster=self._cluster.site_of(engine), landed=True) if known else None
        return dataclasses.replace(rollout, advice=Advice(home=home, surplus=()))

    def turn(self, spec):
        cluster = self._cluster
        if not cluster.agent_is_here or cluster.now < self._blocked_until:
            return
        for _ in range(self._random.randint(1, _STEPS_PER_TICK)):
            if not self._take(self._wiring.decide(self.snapshot())):
                break
            cluster.flow()
        self._take(next_step(self.rollout(spec)))

    def commit(self, change):
        cluster = self._cluster
        seen_running = self.snapshot().running(change.record.active) is not None
        cluster.tell(f"{change.reason}: {change.message}{' (deposed)' if self._stale_record else ''}")
        if world := cluster.world.swap(change.record, seen_running, change.over, self._wiring):
            cluster.world = world
            self._commits.append(change)
        return world is not None

    def _take(self, step):
        """Whether there may be more to do at once."""
        match step:
            case Commit():
                return self.commit(step)
            case Send(call=SetRoute(address=address)):
                self.routed = address or Routed.HELD
                return True
            case Send(call=call, then=Commit() as change):
                return self._cluster.perform(call) and self.commit(change)
            case Send(call=call) if self._random.random() < self.delay_chance:
                delay_s = self._random.choice((0.5, 2, 5, 10))
                self._cluster.tell(f"delayed by {delay_s} s: {call}")
                self._cluster.later(delay_s, partial(self._cluster.perform, call))
                self._blocked_until = self._cluster.now + self._random.uniform(0, delay_s)
            case Send(call=call):
                return self._cluster.perform(call) and not isinstance(call, Await)
        return False

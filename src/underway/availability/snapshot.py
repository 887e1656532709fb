"""All that a decision about one sub-domain may rest on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from underway.api import Process, Record
from underway.clusters.link import Exits
from underway.core import Refused
from underway.drivers import EngineState

_REPLY_S = 0.5
"""An engine that was busy for just as long as it may be must still get its answer through."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """One engine, as its agent has recently seen it. Durations end at that last sighting."""

    revision: int
    """No call of a lower revision can change `state` any more."""
    state: EngineState | None
    """None where the agent cannot talk to the engine."""
    problem: str = ""
    age_s: float = 0.0
    """How long ago that sighting was."""
    mark: int = 0
    """Its position when it was first seen in this posture at this revision."""
    steady_s: float = 0.0
    """How long ago that was."""
    down_s: float = 0.0
    """How long it has been unreachable or loading."""
    busy_s: float | None = None
    """How long it has taken connections without answering. None where it answers, or is gone."""
    halted: bool = False
    """The process that last answered is known to have ended. Any later one has started closed."""
    exits: Exits | None = None
    answering_s: float = math.inf
    """How long it has answered since it was last down or busy."""
    unfollowed_s: float = 0.0
    """How long its guard has been refusing writes."""
    unheard_s: float = 0.0
    """How long this standby has been without a word from any source."""
    in_sync_s: float | None = None
    """How long this standby has kept up with the active. None where it does not."""
    full_copies: int = 0
    """How many full copies have begun since it last kept up for long."""
    last_fenced: EngineState | None = None
    """As it was seen when it was fenced, unless it has been open since."""

    def aged(self, age_s: float) -> "Observation":
        """`dataclasses.replace` would be several times as slow, and every look does this."""
        older = object.__new__(Observation)
        vars(older).update(vars(self), age_s=age_s)
        return older


class Routed(IntEnum):
    UNKNOWN = 1
    HELD = 2


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    subdomain: str
    record: Record
    engines: Mapping[str, Observation]
    """An engine whose agent is silent is absent. That says nothing about the engine."""
    addresses: Mapping[str, str]
    """Each within its own cluster."""
    detours: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each engine, where it reaches those of other clusters."""
    routed: str | Routed
    """The address that the routers were last given."""
    phase_s: float
    """How long this leader has seen the record in its phase."""
    stopping: bool
    service_port: int
    self_fence_s: float
    unresponsive_s: float = 5.0
    """The patience with an engine that is there but silent."""
    nodes: Mapping[str, str] = field(default_factory=dict)
    """Of the engines that have one."""
    stored: int = 0
    """The progress that the recorded active's volume was last known to have."""
    witnessed: bool = True
    """This leader has seen the recorded active run. Until then, the hub itself may have been away."""
    strangers: tuple[str, ...] = ()
    """Clusters that the record does not name, but that may have served since it was written."""
    failure: str = ""
    """Why the last step has failed, if it has."""

    @property
    def routed_to_active(self) -> bool:
        return self.routed == self.addresses.get(self.record.active.engine)

    def apart(self, one: str, other: str) -> bool:
        return self.record.cluster_of(one) != self.record.cluster_of(other)

    def distance(self, one: str, other: str) -> int:
        """0 on one node, 1 within one cluster, and 2 otherwise."""
        if self.apart(one, other):
            return 2
        return int(one not in self.nodes or self.nodes[one] != self.nodes.get(other))

    def address(self, source: str, follower: str) -> str | None:
        known = self.detours.get(follower, {}) if self.apart(source, follower) else self.addresses
        return known.get(source)

    def require_member(self, engine: str) -> None:
        if engine not in self.record.members:
            raise Refused(
                f"{self.subdomain} has no engine {engine!r}; it has {', '.join(self.record.members)}"
            )

    def usable(self, engine: str) -> EngineState | None:
        observation = self.engines.get(engine)
        return (
            observation.state if observation and observation.state and not observation.state.loading else None
        )

    def running(self, process: Process) -> EngineState | None:
        """Its state, if it is usable and still that very process."""
        state = self.usable(process.engine)
        return state if state and state.incarnation == process.incarnation else None

    def restarted(self, process: Process) -> bool:
        observation = self.engines.get(process.engine)
        return bool(
            observation and observation.state and observation.state.incarnation != process.incarnation
        )

    def halted(self, engine: str) -> bool:
        return engine in self.engines and self.engines[engine].halted

    def ended(self, process: Process) -> bool:
        """That very process will never run again, whether or not another has come in its place."""
        return self.restarted(process) or self.halted(process.engine)

    def how_ended(self, process: Process) -> str:
        return f"{process.engine} has {'restarted' if self.restarted(process) else 'stopped'}"

    def held_stopped(self, process: Process) -> bool:
        """It has ended, and no later process has got as far as taking a call. That is a fence."""
        return self.ended(process) and not self.usable(process.engine)

    def busy(self, engine: str) -> bool:
        """It is there but silent, as during a long command, and the patience with it has not run out."""
        observation = self.engines.get(engine)
        return bool(
            observation
            and observation.busy_s is not None
            and observation.busy_s < self.unresponsive_s + _REPLY_S
        )

    def down_for(self, engine: str, seconds: float) -> bool:
        if engine not in self.engines or self.usable(engine) or self.busy(engine):
            return False
        return self.engines[engine].down_s >= seconds

    def in_sync_for(self, engine: str, seconds: float) -> bool:
        observation = self.engines.get(engine)
        return (
            observation is not None and observation.in_sync_s is not None and observation.in_sync_s >= seconds
        )

    def why_down(self, engine: str) -> str:
        observation = self.engines.get(engine)
        if observation is None:
            return "its agent has no recent word of it"
        if observation.state is None:
            return observation.problem
        return (
            "it is loading its data" if observation.state.loading else "it is not yet as the record wants it"
        )

    def foreign(self, state: EngineState) -> bool:
        """It holds data that the record knows nothing of, which no copy may overwrite."""
        if state.stamp is None:
            return not state.blank
        return state.stamp.identity != self.record.identity or state.stamp.epoch > self.record.epoch

"""A snapshot holds all that a decision about one sub-domain may rest on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from underway.api import Barrier, Process, Record
from underway.clusters.link.messages import Exits
from underway.core import Refused, tls_address
from underway.drivers import EngineState

_REPLY_S = 0.5
"""An engine that was busy for just as long as it may be must still get its answer through."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """This is one engine as its agent has recently seen it. Durations end at that last sighting."""

    revision: int
    """No call of a lower revision can change `state` any more."""
    state: EngineState | None
    """The state is None if the agent cannot talk to the engine."""
    problem: str = ""
    age_s: float = 0.0
    """The last sighting was this long ago."""
    mark: int = 0
    """This was the engine's position when it was first seen in this posture at this revision."""
    steady_s: float = 0.0
    """The engine has been seen in this posture at this revision for this long."""
    down_s: float = 0.0
    """The engine has been unreachable or loading for this long."""
    busy_s: float | None = None
    """This is how long the engine has taken connections silently, or None if it answers or is gone."""
    halted: bool = False
    """The process that last answered is known to have ended. Any later one has started closed."""
    exits: Exits | None = None
    answering_s: float = math.inf
    """The engine has answered for this long since it was last down or busy."""
    unfollowed_s: float = 0.0
    """The engine's guard has been refusing writes for this long."""
    unheard_s: float = 0.0
    """This standby has heard nothing from any source for this long."""
    in_sync_s: float | None = None
    """This standby has kept up with the active for this long. The value is None if it does not keep up."""
    full_copies: int = 0
    """This many full copies have begun since the engine last kept up for long."""
    last_fenced: EngineState | None = None
    """This is the engine's state as it was seen when fenced, unless the engine has been open since."""

    def aged(self, age_s: float) -> "Observation":
        """Copy with a new age. Every look does this, and `dataclasses.replace` is several times as slow."""
        older = object.__new__(Observation)
        vars(older).update(vars(self), age_s=age_s)
        return older


class Routed(IntEnum):
    UNKNOWN = 1
    HELD = 2


@dataclass(frozen=True, kw_only=True)
class Pausing:
    """This is how far the present switchover has got with pausing the routers' pools."""

    quiet: bool = False
    """The last try found no transaction under way."""
    tried_s: float | None = None
    """The last try ended this long after the first began. It is None before the first."""
    rested_s: float = math.inf
    """The last try ended this long ago."""
    hurried: bool = False
    """The active's pod is ending."""


@dataclass(frozen=True)
class Departure:
    """A gateway is leaving in a cluster that has one of the engines."""

    passage: str
    """This names the latest to leave. Routes carry it, and a new one has the routers dial anew."""
    staying: tuple[str, ...]
    """These engines have not been told to dial their source again since."""
    routed: bool
    """Clients have been let through with this passage."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    subdomain: str
    record: Record
    engines: Mapping[str, Observation]
    """An engine whose agent is silent is absent. That says nothing about the engine."""
    addresses: Mapping[str, str]
    """These are the engines' addresses, each valid within its own cluster."""
    detours: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each engine, this has the addresses at which it reaches the engines of other clusters."""
    tls: Mapping[str, bool] = field(default_factory=dict)
    """This says of each engine that has been reported whether it has a certificate."""
    routed: str | Routed
    """The routers were last given this address."""
    phase_s: float
    """This leader has seen the record in its phase for this long, not counting a wait for the pools."""
    stopping: bool
    service_port: int
    self_fence_s: float
    unresponsive_s: float = 5.0
    """An engine that is there but silent gets this long before it counts as down."""
    nodes: Mapping[str, str] = field(default_factory=dict)
    """This maps each engine that has a node to that node."""
    stored: int = 0
    """The recorded active's volume was last known to have this much progress."""
    witnessed: bool = True
    """This leader has seen the recorded active run. Until then, the hub itself may have been away."""
    strangers: tuple[str, ...] = ()
    """The record does not name these clusters, but they may have served since it was written."""
    barrier: Barrier = "off"
    """The barrier should be armed this far."""
    pausing: Pausing | None = None
    """This is None unless the sub-domain has a pool."""
    departure: Departure | None = None
    failure: str = ""
    """This says why the last step has failed, if it has."""

    @property
    def routed_to_active(self) -> bool:
        return self.routed == self.addresses.get(self.record.active.engine)

    @property
    def active_first(self) -> list[str]:
        """These are the members, with the active moved to the front."""
        return sorted(self.record.members, key=lambda engine: engine != self.record.active.engine)

    def apart(self, one: str, other: str) -> bool:
        return self.record.cluster_of(one) != self.record.cluster_of(other)

    def distance(self, one: str, other: str) -> int:
        """Return 0 for two engines on one node, 1 within one cluster, and 2 otherwise."""
        if self.apart(one, other):
            return 2
        return int(one not in self.nodes or self.nodes[one] != self.nodes.get(other))

    def address(self, source: str, follower: str) -> str | None:
        """Return where the follower reaches the source, which is by TLS if both have a certificate."""
        known = self.detours.get(follower, {}) if self.apart(source, follower) else self.addresses
        plain = known.get(source)
        if plain is None or not self.tls.get(follower):
            return plain
        # A silent cluster is no reason to break a link, nor to begin one in plain.
        state = self.usable(follower)
        follows_in_plain = state is not None and state.posture.source == plain
        return tls_address(plain) if self.tls.get(source, not follows_in_plain) else plain

    def require_member(self, engine: str) -> None:
        if engine not in self.record.members:
            raise Refused(
                f"{self.subdomain} has no engine {engine!r}; it has {', '.join(self.record.members)}"
            )

    def usable(self, engine: str) -> EngineState | None:
        observation = self.engines.get(engine)
        state = observation.state if observation else None
        return state if state and not state.loading else None

    def running(self, process: Process) -> EngineState | None:
        """Return the engine's state, if it is usable and still that very process."""
        state = self.usable(process.engine)
        return state if state and state.incarnation == process.incarnation else None

    def restarted(self, process: Process) -> bool:
        observation = self.engines.get(process.engine)
        state = observation.state if observation else None
        return state is not None and state.incarnation != process.incarnation

    def halted(self, engine: str) -> bool:
        return engine in self.engines and self.engines[engine].halted

    def ended(self, process: Process) -> bool:
        """Return whether that very process will never run again, whether or not another has replaced it."""
        return self.restarted(process) or self.halted(process.engine)

    def how_ended(self, process: Process) -> str:
        return f"{process.engine} has {'restarted' if self.restarted(process) else 'stopped'}"

    def held_stopped(self, process: Process) -> bool:
        """Return whether the process has ended, and no later one can take a call. That is a fence."""
        return self.ended(process) and not self.usable(process.engine)

    def busy(self, engine: str) -> bool:
        """Return whether the engine is there but silent, as in a long command, and may yet answer."""
        observation = self.engines.get(engine)
        if observation is None or observation.busy_s is None:
            return False
        # Further silence is reported only after the next attempt, so the margin runs out by the report's age.
        return observation.busy_s + min(observation.age_s, _REPLY_S) < self.unresponsive_s + _REPLY_S

    def down_for(self, engine: str, seconds: float) -> bool:
        if engine not in self.engines or self.usable(engine) or self.busy(engine):
            return False
        return self.engines[engine].down_s >= seconds

    def in_sync_for(self, engine: str, seconds: float) -> bool:
        observation = self.engines.get(engine)
        in_sync_s = observation.in_sync_s if observation else None
        return in_sync_s is not None and in_sync_s >= seconds

    def why_down(self, engine: str) -> str:
        observation = self.engines.get(engine)
        if observation is None:
            return "its agent has not reached it recently"
        if observation.state is None:
            return observation.problem
        return "it is loading its data" if observation.state.loading else "it has not taken up its role yet"

    def foreign(self, state: EngineState) -> bool:
        """Return whether the engine holds data that the record does not know, which no copy may overwrite."""
        if state.stamp is None:
            return not state.blank
        return state.stamp.identity != self.record.identity or state.stamp.epoch > self.record.epoch

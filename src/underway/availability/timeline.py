"""This module turns a stream of reports into durations, so that decisions need no memory and no clock."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from underway.api import Process, Record
from underway.availability.snapshot import Observation
from underway.clusters.link import Heard
from underway.clusters.link.messages import Probe
from underway.core import Pace
from underway.drivers import EngineState

FRESH_S = 3.0
"""A report that is older than this is ignored."""
MAX_LAG_S = 3.0
"""A standby keeps up while it has everything that the active had this long ago."""
SETTLE_S = 3.0
"""A standby that has kept up for less than this may be between two attempts at a full copy."""


AT_REST = Pace(shortest_s=1.0, longest_s=MAX_LAG_S, items_per_s=200)
"""A sub-domain's roles look at it this often when there is no news and nothing to await.

The interval grows with the number of sub-domains. A lag cannot be judged from positions that are more than
`MAX_LAG_S` apart.
"""


@dataclass
class _Spell:
    """A spell measures how long something has been true without a break."""

    since: float | None = None

    def lasted_s(self, holds: bool, now: float, already_s: float = 0.0) -> float | None:
        self.since = (now - already_s if self.since is None else self.since) if holds else None
        return None if self.since is None else max(0.0, now - self.since)


@dataclass
class _Track:
    heard: Heard | None = None
    observation: Observation | None = None
    seen_at: float = 0.0
    stance: object = None
    stance_at: float = 0.0
    mark: int = 0
    incarnation: str | None = None
    copies_before: int = 0
    down_at: float = -math.inf
    last_fenced: EngineState | None = None
    down: _Spell = field(default_factory=_Spell)
    unfollowed: _Spell = field(default_factory=_Spell)
    unheard: _Spell = field(default_factory=_Spell)
    in_sync: _Spell = field(default_factory=_Spell)


class Timeline:
    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}
        self._history = ""
        self._positions: deque[tuple[float, int]] = deque(maxlen=256)
        self._phase: object = None
        self._phase_at = 0.0
        self._stored: tuple[Process | None, int] = None, 0

    @property
    def witnessed(self) -> bool:
        """This tells whether the timeline has ever seen the record's active process running."""
        return self._stored[0] is not None

    def stored(self, record: Record) -> int:
        """Return the active's stored progress.

        It outlasts a gap in the reports, since what was on a volume stays there.
        """
        return self._stored[1] if self._stored[0] == record.active else 0

    def phase_s(self, record: Record, now: float) -> float:
        phase = record.phase, record.epoch, record.partner, record.candidate
        if phase != self._phase:
            self._phase, self._phase_at = phase, now
        return now - self._phase_at

    def observations(
        self, record: Record, engines: Mapping[str, Heard], now: float
    ) -> dict[str, Observation]:
        probes = {
            name: probe
            for name, heard in engines.items()
            if (probe := heard.report.probe) and now - heard.at + probe.age_s < FRESH_S
        }
        # A gap in the reports breaks every spell: anything may have happened in it.
        self._tracks = {name: self._tracks.get(name) or _Track() for name in probes}
        copies = sum(probe.state.copies_served for probe in probes.values() if probe.state)
        for name in sorted(probes, key=lambda name: name != record.active.engine):
            track = self._tracks[name]
            if track.heard is not engines[name]:
                track.heard, track.seen_at = engines[name], engines[name].at - probes[name].age_s
                if name == record.active.engine:
                    self._follow_active(record, probes[name], track.seen_at)
                track.observation = self._observation(
                    track, probes[name], copies, name == record.active.engine
                )
        return {
            name: t.observation.aged(now - t.seen_at) for name, t in self._tracks.items() if t.observation
        }

    def _follow_active(self, record: Record, probe: Probe, at: float) -> None:
        state = probe.state
        if state and state.incarnation == record.active.incarnation:
            self._stored = record.active, max(self.stored(record), state.stored)
        # A standby does not fall out of sync by the active's being busy.
        if probe.busy_s is not None:
            return
        if state is None or state.history != self._history:
            self._history = state.history if state else ""
            self._positions.clear()
        if state:
            self._positions.append((at, state.position))
        while len(self._positions) > 1 and self._positions[1][0] <= at - MAX_LAG_S:
            self._positions.popleft()

    def _observation(self, track: _Track, probe: Probe, copies: int, active: bool) -> Observation:
        state, at = probe.state, track.seen_at
        stance = (probe.revision, state.incarnation, state.posture) if state else probe.halted
        if state is None:
            track.down_at = at
        if stance != track.stance:
            track.stance, track.stance_at, track.mark = stance, at, state.position if state else 0
        if state and state.incarnation != track.incarnation:
            track.incarnation, track.copies_before, track.in_sync = state.incarnation, copies, _Spell()
        if state and state.posture.mode in ("fenced", "open"):
            track.last_fenced = state if state.posture.mode == "fenced" else None
        in_sync_s = track.in_sync.lasted_s(state is not None and self._keeps_up(state, track), at)
        # The copies that an active serves are no loop of its own.
        if active or (in_sync_s is not None and in_sync_s >= SETTLE_S):
            track.copies_before = copies
        # An engine that is still being promoted cannot have a follower yet, which is no fault of its partner.
        refusing = (
            state is not None and state.posture.mode == "open" and not (state.writable or state.replaying)
        )
        hears = (
            state is None
            or state.loading
            # A standby that a switchover has promoted in vain hears nobody.
            or (active and state.posture.mode == "open")
            or (state.linked and not state.source_quiet)
        )
        return Observation(
            revision=probe.revision,
            state=state,
            problem=probe.problem,
            mark=track.mark,
            steady_s=max(0.0, at - track.stance_at),
            down_s=track.down.lasted_s(state is None or state.loading, at, 0.0 if state else probe.silent_s)
            or 0.0,
            busy_s=probe.busy_s,
            halted=probe.halted,
            exits=probe.exits,
            answering_s=at - track.down_at,
            unfollowed_s=track.unfollowed.lasted_s(refusing, at) or 0.0,
            unheard_s=track.unheard.lasted_s(not hears, at) or 0.0,
            in_sync_s=in_sync_s,
            full_copies=max(0, copies - track.copies_before),
            last_fenced=track.last_fenced,
        )

    def _keeps_up(self, state: EngineState, track: _Track) -> bool:
        if not (state.linked and state.history == self._history and self._positions):
            return False
        # A copy must have reached the volume once. A routine rewrite later on changes nothing.
        return state.position >= self._positions[0][1] and (state.durable or track.in_sync.since is not None)

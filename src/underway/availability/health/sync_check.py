"""This module checks that standbys reach their sources, and that they and the companions keep up."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

from underway.availability.snapshot import Snapshot

WINDOW_S = 20.0
MAX_GAP = 64 * 2**20
ASTRAY_S = 120.0
"""A standby gets this long to join the active's history, as it may first have to replay an earlier one."""


_Key = tuple[str, str, str]
"""A key names the engine, its incarnation, and the component."""


@dataclass(frozen=True)
class Trouble:
    kind: Literal["NoLink", "OutOfSync"]
    message: str


@dataclass(frozen=True)
class _Sample:
    at: float
    leader: int
    follower: int

    @property
    def gap(self) -> int:
        return max(0, self.leader - self.follower)


class SyncCheck:
    """The check keeps a window of positions per standby.

    Positions that cannot be compared give no verdict.
    """

    def __init__(self) -> None:
        self._samples: dict[str, deque[_Sample]] = {}
        self._unlinked_at: dict[str, float] = {}
        self._components = _ComponentCheck()
        self._astray_at: dict[str, float] = {}

    def look(self, snapshot: Snapshot, now: float) -> dict[str, Trouble]:
        active = snapshot.running(snapshot.record.active)
        following = {
            engine: state
            for engine in snapshot.record.members
            if active and (state := snapshot.usable(engine)) and state.posture.mode == "following"
        }
        self._unlinked_at = {
            engine: self._unlinked_at.get(engine, now)
            for engine, state in following.items()
            if not state.linked and not state.copying
        }
        troubles: dict[str, Trouble] = {}
        for engine, since in self._unlinked_at.items():
            if now - since >= WINDOW_S:
                source = following[engine].posture.source
                message = f"{engine} answers, but cannot reach its source at {source}"
                troubles[engine] = Trouble("NoLink", message)
        self._astray_at = {
            engine: self._astray_at.get(engine, now)
            for engine, state in following.items()
            if active and state.linked and state.history != active.history
        }
        for engine, since in self._astray_at.items():
            if now - since >= ASTRAY_S:
                message = f"{engine} has followed for {ASTRAY_S:g} s without reaching the active's history"
                troubles[engine] = Trouble("OutOfSync", message)
        earlier, self._samples = self._samples, {}
        for engine, state in following.items():
            if active and state.linked and state.history == active.history:
                samples = self._samples[engine] = earlier.get(engine) or deque()
                _slide(samples, _Sample(now, active.position, state.position))
                if why := _out_of_sync(list(samples), "an active"):
                    troubles[engine] = Trouble("OutOfSync", f"{engine} {why}")
        return self._components.look(snapshot, now) | troubles


class _ComponentCheck:
    """The check judges whether each companion that reports a position keeps up with its own engine.

    A window outlasts a change of history. Otherwise the switchover before a recovery would call the recovery
    off.
    """

    def __init__(self) -> None:
        self._samples: dict[_Key, deque[_Sample]] = {}
        self._silent_at: dict[_Key, float] = {}

    def look(self, snapshot: Snapshot, now: float) -> dict[str, Trouble]:
        earlier, silent_at = self._samples, self._silent_at
        self._samples, self._silent_at, troubles = {}, {}, dict[str, Trouble]()
        for engine in snapshot.record.members:
            state = snapshot.usable(engine)
            if state is None or state.copying:
                continue
            for component in state.components:
                key = engine, state.incarnation, component.name
                if component.position is None:
                    since = self._silent_at[key] = silent_at.get(key, now)
                    silence = f"has reported no position for {WINDOW_S:g} s: {component.problem}"
                    why = silence if now - since >= WINDOW_S else None
                else:
                    samples = self._samples[key] = earlier.get(key) or deque()
                    _slide(samples, _Sample(now, state.position, component.position))
                    why = _out_of_sync(list(samples), "an engine")
                if why:
                    message = f"the {component.name} component of {engine} {why}"
                    troubles.setdefault(engine, Trouble("OutOfSync", message))
        return troubles


def _out_of_sync(samples: list[_Sample], whom: str) -> str | None:
    """Say why the follower is out of sync, if it is.

    The samples are of one standby or companion, without a break.
    """
    if not samples or samples[-1].at - samples[0].at < WINDOW_S or not all(each.gap for each in samples):
        return None
    first, last = samples[0], samples[-1]
    if first.follower == last.follower:
        return f"is behind and has not moved for {WINDOW_S:g} s"
    # One that is closing in on an idle leader needs only time.
    if first.leader == last.leader and last.gap == samples[len(samples) // 2].gap:
        return f"stays behind {whom} that has not moved for {WINDOW_S:g} s"
    if all(each.gap > MAX_GAP for each in samples) and last.gap >= first.gap:
        return "is far behind, and not getting closer"
    return None


def _slide(samples: deque[_Sample], latest: _Sample) -> None:
    samples.append(latest)
    while len(samples) > 1 and samples[1].at <= latest.at - WINDOW_S:
        samples.popleft()

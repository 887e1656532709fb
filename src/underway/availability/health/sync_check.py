"""Whether the standbys talk to their sources, and whether their positions keep up."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

from underway.availability.snapshot import Snapshot

WINDOW_S = 20.0
ASTRAY_S = 120.0
"""A standby may first have to replay what it has of an earlier history."""
MAX_GAP = 64 * 2**20


@dataclass(frozen=True)
class Trouble:
    kind: Literal["NoLink", "OutOfSync"]
    message: str


@dataclass(frozen=True)
class Sample:
    at: float
    active: int
    standby: int

    @property
    def gap(self) -> int:
        return max(0, self.active - self.standby)


def out_of_sync(samples: list[Sample]) -> str | None:
    """Why, if so. The samples are of one standby in one history, without a break."""
    if not samples or samples[-1].at - samples[0].at < WINDOW_S or not all(each.gap for each in samples):
        return None
    first, last = samples[0], samples[-1]
    if first.standby == last.standby:
        return f"is behind and has not moved for {WINDOW_S:g} s"
    # A standby that is closing in on an idle active needs only time.
    if first.active == last.active and last.gap == samples[len(samples) // 2].gap:
        return f"stays behind an active that has not moved for {WINDOW_S:g} s"
    if all(each.gap > MAX_GAP for each in samples) and last.gap >= first.gap:
        return "is far behind, and not getting closer"
    return None


class SyncCheck:
    """Keeps a window of positions per standby. Positions that cannot be compared give no verdict."""

    def __init__(self) -> None:
        self._samples: dict[str, deque[Sample]] = {}
        self._unlinked_at: dict[str, float] = {}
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
        troubles = {
            engine: Trouble(
                "NoLink",
                f"{engine} answers, but cannot reach its source at {following[engine].posture.source}",
            )
            for engine, since in self._unlinked_at.items()
            if now - since >= WINDOW_S
        }
        self._astray_at = {
            engine: self._astray_at.get(engine, now)
            for engine, state in following.items()
            if active and state.linked and state.history != active.history
        }
        for engine, since in self._astray_at.items():
            if now - since >= ASTRAY_S:
                message = f"{engine} has followed for {ASTRAY_S:g} s without coming to the active's history"
                troubles[engine] = Trouble("OutOfSync", message)
        earlier, self._samples = self._samples, {}
        for engine, state in following.items():
            if active and state.linked and state.history == active.history:
                samples = self._samples[engine] = earlier.get(engine) or deque()
                samples.append(Sample(now, active.position, state.position))
                while len(samples) > 1 and samples[1].at <= now - WINDOW_S:
                    samples.popleft()
                if why := out_of_sync(list(samples)):
                    troubles[engine] = Trouble("OutOfSync", f"{engine} {why}")
        return troubles

"""This module measures where the time goes in a change of active."""

from itertools import pairwise

from underway.api import Stages
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Commit, Send
from underway.clusters.link.messages import Assume, Await, SetRoute

_VERBS = {"fenced": "fence", "open": "promote", "following": "follow", "closed": "detach"}


class Stopwatch:
    """A stopwatch times the stages of a change of active, from the failover controller's snapshots."""

    def __init__(self) -> None:
        self._seen_serving_at: float | None = None
        self._laps: list[float] = []
        self._epoch = 0
        self.timed: tuple[int, Stages] | None = None
        """This is the last change that was seen from start to end, with the epoch that it began."""

    def observe(self, snapshot: Snapshot, now: float) -> None:
        record = snapshot.record
        # A leader that has never seen the active serve can count only from its own start.
        if self._seen_serving_at is None:
            self._seen_serving_at = now
        active = snapshot.running(record.active)
        if record.phase in ("Switching", "FailingOver"):
            if not self._laps or self._epoch != record.epoch:
                since = now if record.phase == "Switching" else self._seen_serving_at
                self._laps, self._epoch = [since, now], record.epoch
            return
        if active:
            self._seen_serving_at = now - snapshot.engines[record.active.engine].age_s
        if record.epoch != self._epoch + 1:
            self._laps = []
        reached = (True, active is not None and active.writable, snapshot.routed_to_active)
        while self._laps and len(self._laps) < 5 and reached[len(self._laps) - 2]:
            self._laps.append(now)
        if len(self._laps) == 5:
            detect, fence, promote, route = (round(1000 * (b - a)) for a, b in pairwise(self._laps))
            stages = Stages(detect_ms=detect, fence_ms=fence, promote_ms=promote, route_ms=route)
            self.timed = record.epoch, stages
            self._laps = []


class PauseProfile:
    """A profile records how long each kind of step took while a sub-domain's clients were held."""

    def __init__(self) -> None:
        self._began_at: float | None = None
        self._spent_s: dict[str, float] = {}

    def note(self, step: Commit | Send, began_at: float, ended_at: float) -> str | None:
        """Note a step's time. Return the profile once `step` has let the clients go."""
        name = _name(step)
        if self._began_at is None:
            if name != "hold":
                return None
            self._began_at = began_at
        self._spent_s[name] = self._spent_s.get(name, 0.0) + ended_at - began_at
        if name != "release":
            return None
        whole_s, spent_s = ended_at - self._began_at, self._spent_s
        self._began_at, self._spent_s = None, {}
        spent_s["waiting"] = max(0.0, whole_s - sum(spent_s.values()))
        parts = ", ".join(f"{name} {1000 * seconds:.1f}" for name, seconds in spent_s.items())
        return f"clients were held for {1000 * whole_s:.1f} ms: {parts}"


def _name(step: Commit | Send) -> str:
    match step:
        case Commit():
            return "record"
        case Send(call=SetRoute(address=address)):
            return "release" if address else "hold"
        case Send(call=Assume(posture=posture)):
            return _VERBS[posture.mode]
        case Send(call=Await(position=position)):
            return "link" if position is None else "catch up"
    return "other"

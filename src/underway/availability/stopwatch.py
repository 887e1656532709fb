"""This module times the stages of a change of active, from the failover controller's snapshots."""

from itertools import pairwise

from underway.api import Stages
from underway.availability.snapshot import Snapshot


class Stopwatch:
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
            self.timed = (
                record.epoch,
                Stages(detect_ms=detect, fence_ms=fence, promote_ms=promote, route_ms=route),
            )
            self._laps = []

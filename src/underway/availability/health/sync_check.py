"""This module checks that standbys reach their sources, and that they and the companions keep up."""

from collections import deque

from underway.availability.health.component_check import ComponentCheck
from underway.availability.health.samples import WINDOW_S, Sample, Trouble, out_of_sync, slide
from underway.availability.snapshot import Snapshot

ASTRAY_S = 120.0
"""A standby gets this long to join the active's history, as it may first have to replay an earlier one."""


class SyncCheck:
    """The check keeps a window of positions per standby.

    Positions that cannot be compared give no verdict.
    """

    def __init__(self) -> None:
        self._samples: dict[str, deque[Sample]] = {}
        self._unlinked_at: dict[str, float] = {}
        self._components = ComponentCheck()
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
                slide(samples, Sample(now, active.position, state.position))
                if why := out_of_sync(list(samples), "an active"):
                    troubles[engine] = Trouble("OutOfSync", f"{engine} {why}")
        return self._components.look(snapshot, now) | troubles

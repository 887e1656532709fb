"""This module checks whether each companion that reports a position keeps up with its own engine."""

from collections import deque

from underway.availability.health.samples import WINDOW_S, Sample, Trouble, out_of_sync, slide
from underway.availability.snapshot import Snapshot

_Key = tuple[str, str, str]
"""A key names the engine, its incarnation, and the component."""


class ComponentCheck:
    """A window outlasts a change of history.

    Otherwise the switchover before a recovery would call the recovery off.
    """

    def __init__(self) -> None:
        self._samples: dict[_Key, deque[Sample]] = {}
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
                    slide(samples, Sample(now, state.position, component.position))
                    why = out_of_sync(list(samples), "an engine")
                if why:
                    message = f"the {component.name} component of {engine} {why}"
                    troubles.setdefault(engine, Trouble("OutOfSync", message))
        return troubles

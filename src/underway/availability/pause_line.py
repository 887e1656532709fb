"""Switchovers take turns at holding their clients. Side by side, each pause would last as long as all."""

from collections.abc import Callable

from underway.availability.snapshot import Snapshot
from underway.availability.steps import Send, Step
from underway.core import Clock
from underway.link import SetRoute

TURN_S = 0.25
"""A slow one is not waited for any longer."""
PATIENCE_S = 2.5
"""Half of a switchover's deadline."""


class PauseLine:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiting: dict[str, Callable[[], None]] = {}
        """The first has the turn."""
        self._turn_ends_at = 0.0

    def wait_s(self, snapshot: Snapshot, step: Step | None, wake: Callable[[], None]) -> float:
        """How long to put `step` off, unless `wake` is called sooner. Every step must be shown here."""
        name, now = snapshot.subdomain, self._clock.now()
        if snapshot.record.phase != "Switching" or not isinstance(step, Send):
            self.leave(name)
            return 0
        if not _begins_pause(snapshot, step) or snapshot.phase_s >= PATIENCE_S:
            return 0
        if not self._waiting:
            self._turn_ends_at = now + TURN_S
        self._waiting.setdefault(name, wake)
        if (first := next(iter(self._waiting))) != name and now >= self._turn_ends_at:
            self.leave(first)
        return 0 if next(iter(self._waiting)) == name else self._turn_ends_at - now

    def leave(self, name: str) -> None:
        had_turn = next(iter(self._waiting), None) == name
        self._waiting.pop(name, None)
        if had_turn and self._waiting:
            self._turn_ends_at = self._clock.now() + TURN_S
            next(iter(self._waiting.values()))()


def _begins_pause(snapshot: Snapshot, step: Send) -> bool:
    active = snapshot.running(snapshot.record.active)
    holds = isinstance(step.call, SetRoute) and step.call.address is None
    return holds and active is not None and active.writable

"""One engine, as Valkey behaves under the driver's commands. An engine's address is its name."""

from typing import NamedTuple

from msgspec.structs import replace

from tests.availability import builders
from underway.drivers import CLOSED, Posture, Stamp


class Write(NamedTuple):
    number: int
    history: str
    """Of the engine that took it. Its client waits for confirmation only while that lasts."""


class Engine(NamedTuple):
    name: str
    up: bool = False
    run: int = 0
    posture: Posture = CLOSED
    log: tuple[Write | Stamp, ...] = ()
    history: str = ""
    loaded: int = 0
    """How much of the log came from a disk when the history began. Positions count from there."""
    fork: tuple[str, int] | None = None
    """The history before this one, and the position up to which the two agree."""
    promotions: int = 0
    linked: bool = False
    """It has a connection to its source. A cut stops the traffic, but leaves the connection."""
    counted: frozenset[str] = frozenset()
    """The followers that satisfy its guard. One that has gone silent counts until it lapses."""
    admitted: int = 0
    """The highest revision in its agent's memory."""
    stored: int = 0
    """The highest revision that outlives its agent."""
    damaged: bool = False
    """It cannot start, though its volume keeps what it has."""
    alone: bool = False
    """It has the mark that lets routers acknowledge with no follower's word."""

    @property
    def process(self):
        return builders.process(self.name, self.run)

    @property
    def position(self):
        return len(self.log) - self.loaded

    @property
    def stamp(self):
        return next((entry for entry in reversed(self.log) if isinstance(entry, Stamp)), None)

    @property
    def epoch(self):
        return stamp.epoch if (stamp := self.stamp) else 0

    @property
    def primary(self):
        return self.posture.mode in ("open", "fenced")

    @property
    def copied_history(self):
        """The history that it last followed, also if it has since been promoted, and closed again."""
        return self.fork[0] if self.fork and self.history == self._own_history else self.history

    @property
    def _own_history(self):
        return f"{self.name}#{self.run}.{self.promotions}"

    @property
    def takes_writes(self):
        posture = self.posture
        return posture.mode == "open" and not posture.barred and (bool(self.counted) or not posture.guarded)

    def state(self):
        return builders.state(
            self.name,
            self.posture,
            self.run,
            history=self.history,
            position=self.position,
            stamp=self.stamp,
            blank=not self.log,
            progress=len(self.log),
            linked=self.linked,
            knows_routers=True,
            followed=bool(self.counted),
        )

    def stopped(self, kept):
        """Only the first `kept` entries are on its disk."""
        return Engine(
            self.name, run=self.run, log=self.log[:kept], admitted=self.admitted, stored=self.stored
        )

    def started(self):
        run = self.run + 1
        return self._replace(up=True, run=run, history=f"{self.name}#{run}", loaded=len(self.log))

    def assuming(self, posture):
        admitted = posture.followers if posture.mode in ("open", "fenced") else ()
        engine = self._replace(counted=self.counted.intersection(admitted))
        if posture.mode == "fenced" and not self.primary:
            # The fence is a setting; it makes no primary of a closed engine.
            return engine._replace(posture=replace(self.posture, followers=posture.followers))
        if posture.mode == "open" and not self.primary:
            engine = engine._replace(promotions=self.promotions + 1)
            engine = engine._continuing(engine._own_history)
        alone = self.alone if posture.mode == "fenced" else posture.mode == "open" and not posture.guarded
        return engine._replace(
            posture=posture, alone=alone, linked=self.linked and posture.source == self.posture.source
        )

    def can_resume_from(self, source):
        """Valkey judges by histories and positions alone, and never looks at the data."""
        shared = ((source.history, source.position), source.fork or ("", 0))
        return any(self.history == history and self.position <= end for history, end in shared)

    def linked_to(self, source):
        if self.can_resume_from(source):
            return self._continuing(source.history)._replace(linked=True)
        copy = {"log": source.log, "history": source.history, "loaded": source.loaded}
        return self._replace(**copy, fork=None, linked=True)

    def _continuing(self, history):
        if history == self.history:
            return self
        return self._replace(history=history, fork=(self.history, self.position))

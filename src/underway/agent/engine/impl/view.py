"""This module defines what an engine's other roles can see and ask of the agent's connection to it."""

from dataclasses import dataclass
from typing import Protocol

from underway.api import Engine, EngineSpec
from underway.core.kube import Pod
from underway.drivers import Vitals


@dataclass(frozen=True, kw_only=True)
class ControlView:
    answering_pod: str | None = None
    """This is the UID of the pod in which the engine answers."""
    problem: str = ""
    """This says why the engine does not answer, and is empty if it does."""
    loading: bool = False
    followers: int = 0
    configured: EngineSpec | None = None
    refusal: str | None = None
    """This says why the engine refused the settings in `configured`, if it did."""
    joins: int = 0
    """The engine has begun to follow a source this many times.

    Each time, its data may have been set aside.
    """

    def answers_in(self, pod: Pod) -> bool:
        return self.answering_pod == pod.metadata.uid

    def not_configured(self, engine: Engine) -> str | None:
        """Return why the settings that need no restart are not in force, or None if they are."""
        if self.configured == engine.spec:
            return self.refusal
        return "loading its data" if self.loading else "applying its settings"


class Control(Protocol):
    def view(self) -> ControlView: ...

    async def probe_now(self) -> None: ...

    async def vitals(self) -> Vitals: ...

    async def take_slowest_s(self) -> float:
        """Return how long the slowest answer to a probe has taken since the last call."""

    async def stop(self) -> None:
        """Have the engine stop itself. This works only for an engine with a `SelfManagedSession`."""

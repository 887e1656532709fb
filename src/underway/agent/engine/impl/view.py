"""What an engine's other roles know of the agent's connection to it, and may ask of that."""

from dataclasses import dataclass
from typing import Protocol

from underway.api import Engine, EngineSpec
from underway.core.kube import Pod
from underway.drivers import Vitals


@dataclass(frozen=True, kw_only=True)
class ControlView:
    answering_pod: str | None = None
    """Its UID."""
    problem: str = ""
    """Why the engine does not answer, if so."""
    loading: bool = False
    followers: int = 0
    configured: EngineSpec | None = None
    refusal: str | None = None
    """Of those settings."""
    joins: int = 0
    """How often it has come to follow a source, which is when its data may have been set aside."""

    def answers_in(self, pod: Pod) -> bool:
        return self.answering_pod == pod.metadata.uid

    def not_configured(self, engine: Engine) -> str | None:
        """Why the settings that need no restart are not in force, if so."""
        if self.configured == engine.spec:
            return self.refusal
        return "loading its data" if self.loading else "applying its settings"


class Control(Protocol):
    def view(self) -> ControlView: ...

    async def probe_now(self) -> None: ...

    async def vitals(self) -> Vitals: ...

    async def take_slowest_s(self) -> float:
        """The slowest answer to a probe since this was last asked."""

    async def stop(self) -> None:
        """For an engine that does its own chores."""

"""The part of the engine-operator that differs between stock images and a user's own pods."""

from typing import Protocol

from underway.agent.engine.impl.status import Progress
from underway.api import Engine

ROLE = "engine-operator"


class Runner(Protocol):
    """Each step is read off the objects themselves, so a successor goes on wherever this one died."""

    async def converge(self, engine: Engine) -> Progress:
        """Take its StatefulSets and pods towards the spec, and heal a lost pod."""

    async def remove(self, engine: Engine) -> Progress | None:
        """Stop it. None once its StatefulSets and pods have gone."""

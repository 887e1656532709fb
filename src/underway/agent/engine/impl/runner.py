"""This module defines the part of the engine-operator that differs between stock images and custom pods."""

from typing import Protocol

from underway.agent.engine.impl.status import Progress
from underway.api import Engine

ROLE = "engine-operator"


class Runner(Protocol):
    """A runner reads each step off the objects themselves, so a successor goes on wherever this one died."""

    async def converge(self, engine: Engine) -> Progress:
        """Take the engine's StatefulSets and pods towards the spec, and heal a lost pod."""

    async def remove(self, engine: Engine) -> Progress | None:
        """Stop the engine, and return None once its StatefulSets and pods have gone."""

"""The parts of the system that a deliberate bug may replace."""

from collections.abc import Callable
from dataclasses import dataclass

from underway.availability import decide
from underway.availability.requests import choose_active


def _is_late(engine, call):
    return call.revision < engine.admitted


def _stored_revision(engine):
    return engine.stored


@dataclass(frozen=True)
class Wiring:
    decide: Callable = decide
    choose: Callable = choose_active
    is_late: Callable = _is_late
    recalled_revision: Callable = _stored_revision
    """What a new agent knows of the calls that its predecessor admitted."""


REAL = Wiring()

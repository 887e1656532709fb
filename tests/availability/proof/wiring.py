"""The parts of the system that a deliberate bug may replace."""

from collections.abc import Callable
from dataclasses import dataclass

from underway.availability import decide
from underway.availability.barrier import handed_over
from underway.availability.requests import choose_active


def _is_late(engine, call):
    return call.revision < engine.admitted


def _stored_revision(engine):
    return engine.stored


def _may_release(write, engine):
    """The link ends when its engine restarts or is demoted, and either leaves the history."""
    return engine.alone and engine.primary and engine.history == write.history


def _inherits(before, after, history):
    """The search drops the record's last move, and so is given the `history` that the new active has left."""
    if after.move:
        return handed_over(after)
    return history if after.epoch > before.epoch and after.switched_at == after.revision else ""


@dataclass(frozen=True)
class Wiring:
    decide: Callable = decide
    choose: Callable = choose_active
    is_late: Callable = _is_late
    recalled_revision: Callable = _stored_revision
    """What a new agent knows of the calls that its predecessor admitted."""
    may_release: Callable = _may_release
    """Whether the barrier lets a reply go that no follower has confirmed."""
    inherits: Callable = _inherits
    """The history of which routers are told that the active has it all."""


REAL = Wiring()

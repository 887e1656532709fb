"""This module decides whether a silent pod is to leave its Services."""

from dataclasses import dataclass

from underway.core import Presence

UNREACHABLE_S = 1.5
FROZEN_S = 5.0
"""While its kernel answers, a pod may only be busy. It gets the patience that its readiness probe has."""


@dataclass(frozen=True, kw_only=True)
class Silence:
    """This is what is known of a ready pod that does not answer the agent, on a node that is silent too."""

    lasted_s: float
    presence: Presence
    others_serving: int
    """This many other ready pods of its Deployment answer now, and so do their kubelets."""


def reason_to_remove(silence: Silence) -> str | None:
    """Return why the pod is to leave its Services, or None if it stays."""
    if not silence.others_serving:
        return None
    unreachable = silence.presence == "unreachable"
    if silence.lasted_s < (UNREACHABLE_S if unreachable else FROZEN_S):
        return None
    state = "unreachable" if unreachable else "silent"
    return f"it has been {state} for {silence.lasted_s:.1f} s, and its node does not answer the API server"

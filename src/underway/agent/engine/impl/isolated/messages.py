"""These messages travel between the agent and an engine's roles in the isolated layout."""

from dataclasses import dataclass, field
from typing import Literal

from underway.agent.engine.impl.view import ControlView
from underway.core.kube import Pod

Request = Literal["probe", "vitals", "slowest", "stop"]


@dataclass(frozen=True, kw_only=True)
class RoleInput:
    """The agent sends this input to a role. Each role gets only its own part."""

    control: ControlView = field(default_factory=ControlView)
    pods: list[Pod] | None = None
    """This is None while the pod-monitor is away."""
    ailments: tuple[str, ...] = ()
    terminating: bool = False


@dataclass(frozen=True, kw_only=True)
class RoleStatus:
    """A role reports this status to the agent."""

    pods: list[Pod] | None = None
    ailments: tuple[str, ...] = ()
    removed: bool = False

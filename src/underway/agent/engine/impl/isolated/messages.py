"""What travels between the agent and an engine's roles, where each has a process of its own."""

from dataclasses import dataclass, field
from typing import Literal

from underway.agent.engine.impl.view import ControlView
from underway.core.kube import Pod

Request = Literal["probe", "vitals", "slowest", "stop"]


@dataclass(frozen=True, kw_only=True)
class RoleInput:
    """What a role is told. Each gets only its own part."""

    control: ControlView = field(default_factory=ControlView)
    pods: list[Pod] | None = None
    """None while the pod-monitor is away."""
    ailments: tuple[str, ...] = ()
    terminating: bool = False


@dataclass(frozen=True, kw_only=True)
class RoleStatus:
    """What a role says of itself."""

    pods: list[Pod] | None = None
    ailments: tuple[str, ...] = ()
    removed: bool = False

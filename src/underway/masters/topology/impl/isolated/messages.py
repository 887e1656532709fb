"""What travels between the masters and a sub-domain's roles, where each has a process of its own."""

from dataclasses import dataclass

from msgspec import Struct

from underway.api import Finding
from underway.availability import Standing
from underway.clusters.link import AgentReport, Call, Fate, Heard
from underway.clusters.placement import Advice, Demand
from underway.datasets.operator import Engines


@dataclass(frozen=True, kw_only=True)
class AgentsView:
    now: float
    """On the clock that `heard` is timed by."""
    connections: dict[str, int]
    abouts: dict[str, AgentReport]
    members: list[str]
    fates: dict[str, Fate]
    unheard: set[str]
    heard: list[Heard]


@dataclass(frozen=True, kw_only=True)
class RoleInput:
    """What a role is told. Each gets only its own part."""

    agents: AgentsView
    finding: Finding | None = None
    advice: tuple[int, Advice] | None = None
    """With the number of the demand that it answers."""
    standing: Standing | None = None
    engines: Engines | None = None
    news: int = 0
    """Rises whenever its dataset is worth another look."""


@dataclass(frozen=True, kw_only=True)
class RoleStatus:
    """What a role says of itself."""

    standing: Standing | None = None
    engines: Engines | None = None
    demand: tuple[int, Demand | None] = 0, None
    failed_launch: tuple[int, str, str] | None = None
    finished: bool = False
    finding: Finding | None = None


class Relay(Struct, frozen=True):
    """A role's call to an agent. Only the masters hold those connections."""

    cluster: str
    call: Call
    answered: bool

"""These messages travel between the masters and a sub-domain's roles in the isolated layout."""

from dataclasses import dataclass

from msgspec import Struct

from underway.api import Finding
from underway.availability import Standing
from underway.clusters.link import Fate, Heard
from underway.clusters.link.messages import AgentReport, Call
from underway.clusters.placement import Advice, Demand
from underway.datasets.operator import Engines


@dataclass(frozen=True, kw_only=True)
class AgentsView:
    now: float
    """This is the present time on the clock by which `heard` is timed."""
    connections: dict[str, int]
    abouts: dict[str, AgentReport]
    members: list[str]
    fates: dict[str, Fate]
    unheard: set[str]
    heard: list[Heard]


_NOBODY = AgentsView(now=0.0, connections={}, abouts={}, members=[], fates={}, unheard=set(), heard=[])


@dataclass(frozen=True, kw_only=True)
class RoleInput:
    """The masters send this input to a role. Each role gets only its own part."""

    agents: AgentsView = _NOBODY
    finding: Finding | None = None
    advice: tuple[int, Advice] | None = None
    """The advice comes with the number of the demand that it answers."""
    standing: Standing | None = None
    engines: Engines | None = None
    news: int = 0
    """This count rises whenever the role's dataset is worth another look."""


@dataclass(frozen=True, kw_only=True)
class RoleStatus:
    """A role reports this status to the masters."""

    standing: Standing | None = None
    engines: Engines | None = None
    demand: tuple[int, Demand | None] = 0, None
    failed_launch: tuple[int, str, str] | None = None
    finished: bool = False
    finding: Finding | None = None


class Relay(Struct, frozen=True):
    """A role asks the masters to make this call to an agent, since only they are connected to agents."""

    cluster: str
    call: Call
    answered: bool

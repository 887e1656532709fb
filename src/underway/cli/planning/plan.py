"""These types hold a plan: its steps, where it would get stuck, and when it would expose data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from underway.api import Wait

Action = Literal[
    "launch",
    "restart",
    "reload",
    "remove",
    "alone",
    "block",
    "pair",
    "stop",
    "open",
    "switchover",
    "failover",
    "approve",
    "resume",
    "set",
    "load",
    "cordon",
    "os",
    "kubernetes",
    "chart",
    "deploy",
]
_ENDS: dict[Action, Action] = {"alone": "pair", "block": "pair", "stop": "open"}


@dataclass(frozen=True, kw_only=True)
class Step:
    action: Action
    subject: str
    """The subject is an engine, a dataset, a sub-domain, a node, a chart or a Deployment."""
    text: str
    cluster: str | None = None
    subdomain: str | None = None
    irreversible: str | None = None
    """This says why the step cannot be undone, and is None if it can."""
    no_spare: str | None = None
    """This says why no spare prevents the step, which leaves the active without a standby."""


@dataclass(frozen=True)
class Stop:
    """A stop is a wait that nothing in the change would end."""

    subject: str
    reason: str
    message: str
    next: str

    @classmethod
    def at(cls, subject: str, wait: Wait) -> "Stop":
        return cls(subject, wait.reason, wait.message, wait.next)


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """An exposure is a stretch of steps in which a sub-domain has no standby, or takes no writes."""

    subdomain: str
    action: Action
    """This is the action of the step that begins the exposure."""
    first: int
    last: int | None
    """Steps count from 1. `last` is None if the exposure does not end."""
    last_time_s: int | None
    """The sub-domain's latest stretch without a standby lasted this long."""
    no_spare: str | None = None


@dataclass(frozen=True)
class Plan:
    steps: Sequence[Step]
    stops: Sequence[Stop]
    exposures: Sequence[Exposure]


def exposures(steps: Sequence[Step], last_time_s: Mapping[str, int | None]) -> Iterator[Exposure]:
    begun: dict[str, tuple[int, Step]] = {}

    def ended(subdomain: str, last: int | None) -> Exposure:
        first, step = begun.pop(subdomain)
        return Exposure(
            subdomain=subdomain,
            action=step.action,
            first=first,
            last=last,
            last_time_s=last_time_s.get(subdomain),
            no_spare=step.no_spare,
        )

    for number, step in enumerate(steps, 1):
        name = step.subdomain or ""
        if name in begun and step.action == _ENDS[begun[name][1].action]:
            yield ended(name, number)
        elif step.action in _ENDS:
            if name in begun:
                yield ended(name, number)
            begun[name] = number, step
    yield from [ended(name, None) for name in list(begun)]

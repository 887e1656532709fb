"""This module defines a cause: one thing that is amiss or under way, with its consequences."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from underway.cli.explaining.reasons import Severity, about

SEVERITIES: tuple[Severity, ...] = "failure", "warning", "held", "progress"

GENERAL = "installation", "masters"
"""Trouble with one of these subjects puts everything else in doubt."""


@dataclass
class Cause:
    subject: str
    """The subject is spelled as `underway why` takes it."""
    severity: Severity
    reason: str
    message: str
    next: str
    since: str | None = None
    deadline: str | None = None
    cluster: str | None = None
    """The command in `next` is to be run in this member."""
    consequences: list["Cause"] = field(default_factory=list)
    detail: str | None = None
    """This is the underlying error, in the words of whatever has failed."""

    @property
    def needs_a_person(self) -> bool:
        return self.deadline is not None and self.deadline == self.since

    def rank(self) -> int:
        """Return the rank of the worst severity in this cause and its consequences. Lower is worse."""
        return min([SEVERITIES.index(self.severity), *(each.rank() for each in self.consequences)])

    def described(self) -> dict[str, Any]:
        consequences = [each.described() for each in sorted(self.consequences, key=Cause.rank)]
        manual = about(self.reason).manual
        return vars(self) | {"runbook": manual and f"docs/{manual}", "consequences": consequences}


def from_wait(subject: str, waiting: dict[str, str], now: str) -> Cause:
    reason, command = waiting["reason"], waiting["next"]
    severity = about(reason).wait
    if severity != "held" and waiting["deadline"] <= now:
        severity = "failure"
    if command == "underway status":
        command = f"underway why {subject}"
    return Cause(
        subject, severity, reason, waiting["message"], command, waiting["since"], waiting["deadline"]
    )


def worst_of(causes: list[dict[str, Any]]) -> Severity | None:
    """Return the worst severity among the root causes and the failures that follow from them.

    A warning that follows from planned work, such as an active that runs alone, is part of that work.
    """
    said = {chain[0]["severity"] for chain in chains(causes) if len(chain) == 1 or _has_failed(chain[0])}
    return next((each for each in SEVERITIES if each in said), None)


def _has_failed(cause: dict[str, Any]) -> bool:
    return bool(cause["severity"] == "failure")


def chains(causes: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Yield, for each cause and each consequence, the chain that leads from it to its root."""
    for cause in causes:
        yield [cause]
        yield from ([*chain, cause] for chain in chains(cause["consequences"]))

"""This module defines a cause: one thing that is amiss or under way, with its consequences."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from underway.cli.explaining.runbooks import RUNBOOKS

Severity = Literal["failure", "warning", "held", "progress"]
"""A `held` cause waits for a person, as that person wanted."""
SEVERITIES: tuple[Severity, ...] = "failure", "warning", "held", "progress"

GENERAL = "installation", "masters"
"""Trouble with one of these subjects puts everything else in doubt."""

_HELD = "Paused", "AwaitingApproval", "OneWayDoor", "OutsideWindow"
_UNPLANNED = (
    "ActiveUnknown",
    "AgentSilent",
    "DiskFull",
    "EngineBusy",
    "EngineDown",
    "KeepsExiting",
    "LoginFails",
    "MemoryFull",
    "NoCertificate",
    "NodeNotReady",
    "NoPlace",
    "NoRouter",
    "PartnerUnknown",
    "PartnerUnreachable",
    "PasswordRefused",
    "ReadOnly",
    "RecordBehind",
    "RoleAbsent",
    "SecretMissing",
    "SiteUnheard",
    "StepFailed",
    "StorageFailing",
    "SwitchoverAborted",
    "TooManyClients",
    "VolumeLost",
)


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
        return vars(self) | {"runbook": RUNBOOKS.get(self.reason), "consequences": consequences}


def from_wait(subject: str, waiting: dict[str, str], now: str) -> Cause:
    reason, command = waiting["reason"], waiting["next"]
    severity: Severity = "warning" if reason in _UNPLANNED else "progress"
    if reason in _HELD:
        severity = "held"
    elif waiting["deadline"] <= now:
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

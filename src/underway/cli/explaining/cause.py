"""One thing that is amiss or under way, with what follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from underway.cli.explaining.runbooks import RUNBOOKS

Severity = Literal["failure", "warning", "held", "progress"]
"""`held` waits for a person, as that person wanted."""
SEVERITIES: tuple[Severity, ...] = "failure", "warning", "held", "progress"

_HELD = "Paused", "AwaitingApproval", "OneWayDoor", "OutsideWindow"
_UNPLANNED = (
    "ActiveUnknown",
    "AgentSilent",
    "EngineDown",
    "NodeNotReady",
    "NoPlace",
    "PartnerUnknown",
    "PartnerUnreachable",
    "RecordBehind",
    "RoleAbsent",
    "StepFailed",
    "SwitchoverAborted",
)


@dataclass
class Cause:
    subject: str
    """As `underway why` takes it."""
    severity: Severity
    reason: str
    message: str
    next: str
    since: str | None = None
    deadline: str | None = None
    cluster: str | None = None
    """The member in which `next` is to be run."""
    consequences: list["Cause"] = field(default_factory=list)

    def rank(self) -> int:
        """Of the worst in it; the lowest is the most urgent."""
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


def chains(causes: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """For each cause or consequence of a report, the way from it down to its root."""
    for cause in causes:
        yield [cause]
        yield from ([*chain, cause] for chain in chains(cause["consequences"]))

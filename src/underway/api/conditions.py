"""This module turns findings into conditions."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from underway.api.meta import Condition, Status


class Finding(NamedTuple):
    type: str
    holds: bool | None
    """This is None if it cannot be known whether the condition holds."""
    reason: str
    message: str


def timestamp(date: datetime) -> str:
    return date.strftime("%Y-%m-%dT%H:%M:%SZ")


def conditions(
    findings: Iterable[Finding], before: Status, generation: int, date: datetime
) -> tuple[Condition, ...]:
    """Return the findings as conditions.

    A condition keeps its transition time unless its status has changed, so that an unchanged object needs no
    write.
    """
    result = []
    for finding in findings:
        status: Literal["True", "False", "Unknown"]
        status = "Unknown" if finding.holds is None else "True" if finding.holds else "False"
        old = before.condition(finding.type)
        result.append(
            Condition(
                type=finding.type,
                status=status,
                reason=finding.reason,
                message=finding.message,
                observed_generation=generation,
                last_transition_time=old.last_transition_time
                if old and old.status == status
                else timestamp(date),
            )
        )
    return tuple(result)

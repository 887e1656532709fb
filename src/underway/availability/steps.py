"""This module defines the steps that a decision can result in."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from underway.api import Record, Wait
from underway.clusters.link.messages import Call


@dataclass(frozen=True)
class Commit:
    """This step replaces the record by compare-and-swap."""

    record: Record
    reason: str
    message: str
    alarming: bool = False
    over: int = 0
    """The change was decided on this revision."""


@dataclass(frozen=True)
class Send:
    """This step makes one call to an agent."""

    call: Call
    then: Commit | None = None
    """This is committed once the call has succeeded. It is for a call whose effect no report shows."""


Step = Commit | Send | Wait


def commit(record: Record, reason: str, message: str, *, alarming: bool = False, **changes: Any) -> Commit:
    changes.setdefault("revision", record.revision + 1)
    return Commit(replace(record, **changes), reason, message, alarming, record.revision)


def engine_logs(engine: str) -> str:
    return f"kubectl logs statefulset/{engine}"


def engine_busy(engine: str, unresponsive_s: float) -> Wait:
    message = (
        f"{engine} accepts connections but does not answer; it counts as down after {unresponsive_s:g} s"
    )
    return Wait("EngineBusy", message, engine_logs(engine), patience_s=unresponsive_s + 10)

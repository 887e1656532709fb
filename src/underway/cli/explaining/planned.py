"""This module recognises the outages that a Release causes on purpose, which are no alarm until overdue."""

from typing import Any

from underway.api import names
from underway.cli.explaining.cause import Cause, chains
from underway.cli.explaining.wording import later, seconds_between
from underway.cli.releases import ENDED
from underway.releases.operator import OWN_CHART

RESTART_S = 600
"""A control plane is away while its node reboots. The Release itself allows this long for that."""
REDIAL_S = 60
"""A member's agent gets this long to find the masters again, once they have moved."""

_SILENCES = "ActiveUnknown", "AgentSilent", "MastersSilent", "PartnerUnknown", "RoleAbsent", "StepFailed"
_ABSENCES = "EngineDown", "EngineStarting"


def work_under_way(release: dict[str, Any]) -> dict[str, str]:
    """Return what the Release is upgrading in each cluster whose operators or API server it may restart."""
    if release["state"] in ENDED:
        return {}
    found = {}
    for cluster in release["clusters"]:
        if any((each["chart"], each["state"]) == (OWN_CHART, "InProgress") for each in cluster["charts"]):
            found[cluster["name"]] = "Underway"
        for node in cluster["nodes"]:
            if "InProgress" in (node["os"], node["kubernetes"]):
                found[cluster["name"]] = f"the node {node['name']}"
    return found


def expected_outage(report: dict[str, Any]) -> dict[str, Any] | None:
    """Return why the hub's API server may be away, and for how long after this report."""
    for release in report["releases"]:
        if work := work_under_way(release).get(names.HUB):
            return {"why": f"the release {release['name']} upgrades {work}", "for_s": RESTART_S}
    return None


def is_down_as_planned(subdomain: str, report: dict[str, Any]) -> bool:
    said = ((each["subject"], each["reason"], each["severity"]) for each, *_ in chains(report["causes"]))
    return (subdomain, "EngineDown", "progress") in said


def is_within(cause: Cause, now: str, limit_s: int) -> bool:
    return cause.since is None or seconds_between(cause.since, now) < limit_s


def excuse(cause: Cause, now: str) -> None:
    """Downgrade a cause that planned work explains, and its consequences. Stopped writes stay a failure."""
    if cause.reason in _SILENCES and is_within(cause, now, RESTART_S):
        cause.severity, cause.deadline = "progress", cause.since and later(cause.since, RESTART_S)
    elif cause.reason in _ABSENCES and not cause.needs_a_person:
        # An engine is away for as long as its node is, and the Release has a deadline for that.
        cause.severity, cause.deadline = "progress", None
    for each in cause.consequences:
        excuse(each, now)

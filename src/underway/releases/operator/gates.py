"""This module finds what holds up the start of work on any node or chart."""

from underway.api import Wait
from underway.releases.operator.situation import Situation
from underway.releases.operator.tenants import why_not_whole
from underway.releases.operator.window import next_opening, window_problem

_DAY_S = 86_400
RESTING = "Failed", "Paused", "OutsideWindow", "ManifestLost", "BadWindow"
"""These are the reasons of the waits that only a person or the calendar ends."""


def halt(situation: Situation) -> Wait | None:
    name, failure = situation.release.name, situation.run.failure
    if failure:
        return Wait("Failed", failure.sentence, f"underway retry release/{name}", patience_s=0)
    if situation.release.spec.paused:
        return Wait("Paused", "it is paused", f"underway resume {name}", patience_s=_DAY_S)
    if situation.target is None:
        message = "its copy of the manifest is gone, and the source no longer has the same one"
        return Wait("ManifestLost", message, f"underway abort {name}", patience_s=0)
    return None


def gate(situation: Situation) -> Wait | None:
    return _outside_window(situation) or until_whole(situation)


def until_gone(situation: Situation, cluster: str) -> Wait | None:
    """Wait while a cluster is leaving. The cluster is passed over once it has left."""
    if cluster not in situation.departing:
        return None
    return Wait("Departing", f"{cluster} is leaving, so nothing is begun there", "underway status", 1800)


def until_whole(situation: Situation) -> Wait | None:
    if why := why_not_whole(situation.tenants) or situation.unapplied:
        return Wait("Replicating", f"waiting until all is ready again; {why}", "underway status", 1800)
    return None


def _outside_window(situation: Situation) -> Wait | None:
    if (window := situation.release.spec.window) is None:
        return None
    edit = f"kubectl edit release {situation.release.name}"
    if problem := window_problem(window):
        return Wait("BadWindow", problem, edit, patience_s=0)
    if opening := next_opening(window, situation.date):
        message = f"the window opens on {opening:%a %d %b at %H:%M} {window.time_zone}"
        return Wait("OutsideWindow", message, edit, patience_s=7 * _DAY_S)
    return None

"""This module finds what holds up or ends the work on nodes and charts, such as the maintenance window."""

from datetime import datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec.structs import replace

from underway.api import Day, Wait, Window
from underway.releases.operator.situation import Note, Situation
from underway.releases.operator.spares import until_seeded
from underway.releases.operator.tenants import why_not_ready

_DAY_S = 86_400
_SILENCE_S = 600
"""An agent is away for as long as the node with its API server is."""
RESTING = "Failed", "Paused", "OutsideWindow", "ManifestLost", "BadWindow"
"""These are the reasons of the waits that only a person or the calendar ends."""


def aborted(situation: Situation) -> Note | None:
    why = situation.ending
    return Note(replace(situation.run, outcome="Aborted"), "Aborted", why) if why else None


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
    return _outside_window(situation) or until_seeded(situation) or until_ready(situation)


def agent_away(cluster: str) -> Wait:
    return Wait("AgentSilent", f"the agent of {cluster} is not connected", "underway status", _SILENCE_S)


def cannot_upgrade(why: str) -> Wait:
    return Wait("CannotUpgrade", why, "underway status", patience_s=0)


def until_gone(situation: Situation, cluster: str) -> Wait | None:
    """Wait while a cluster is leaving. The cluster is passed over once it has left."""
    if cluster not in situation.departing:
        return None
    return Wait("Departing", f"{cluster} is leaving, so no upgrade is started there", "underway status", 1800)


def until_ready(situation: Situation) -> Wait | None:
    if why := why_not_ready(situation.tenants) or situation.unapplied:
        return Wait("Replicating", f"waiting until everything is ready again; {why}", "underway status", 1800)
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


def window_problem(window: Window) -> str | None:
    try:
        ZoneInfo(window.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return f"window.timeZone: there is no zone {window.time_zone!r}; write it like Europe/Berlin"
    return None


def next_opening(window: Window, date: datetime) -> datetime | None:
    """Return when the maintenance window next opens, or None while it is open.

    Its times are wall-clock times, also across a change of daylight saving.
    """
    zone = ZoneInfo(window.time_zone)
    now = date.astimezone(zone)
    start, end = time.fromisoformat(window.start_time), time.fromisoformat(window.end_time)
    days = (now.date() + timedelta(days=ahead) for ahead in range(-1, 8))
    opening = next(
        datetime.combine(day, start, zone)
        for day in days
        if (not window.days or get_args(Day)[day.weekday()] in window.days)
        and now < datetime.combine(day + timedelta(days=end <= start), end, zone)
    )
    return opening if now < opening else None

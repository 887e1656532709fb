"""This module handles the maintenance window.

Its times are wall-clock times, also across a change of daylight saving.
"""

from datetime import datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from underway.api import Window
from underway.api.release import Day


def window_problem(window: Window) -> str | None:
    try:
        ZoneInfo(window.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return f"window.timeZone: there is no zone {window.time_zone!r}; write it like Europe/Berlin"
    return None


def next_opening(window: Window, date: datetime) -> datetime | None:
    """Return when the window next opens, or None while it is open."""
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

"""This module formats marks, counts and times for a person to read."""

from datetime import datetime, timedelta
from typing import Any

from underway.api import timestamp
from underway.cli.screen import Node, Span, line

MARKS: dict[str, tuple[str, str]] = {
    "well": ("✓", "green"),
    "failure": ("✗", "bold red"),
    "warning": ("!", "bold yellow"),
    "unknown": ("?", "bold yellow"),
    "held": ("‖", "bold magenta"),
    "progress": ("▸", "cyan"),
    "idle": ("○", "dim"),
}
_UNITS = ("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)


def styled(text: str, mark: str) -> Span:
    return text, MARKS[mark][1]


def more(count: int) -> list[Node]:
    return [Node(line((f"and {count:,} more, which -o json shows", "dim")))] if count > 0 else []


def bar(share: float, width: int, style: str) -> list[Span]:
    """Return a progress bar, which is empty only at a share of 0 and full only at 1."""
    full = round(share * width) if share in (0, 1) else min(width - 1, max(1, round(share * width)))
    return [("█" * full, style), ("░" * (width - full), "dim")]


def duration(seconds: float) -> str:
    """Format a duration in its two largest units, such as 3m 20s."""
    rest = max(0, round(seconds))
    parts: list[str] = []
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(filter(None, parts[:2])) or "0s"


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def later(moment: str, seconds: float) -> str:
    return timestamp(datetime.fromisoformat(moment) + timedelta(seconds=seconds))


def deadline(cause: dict[str, Any], now: str) -> str | None:
    if not cause["deadline"] or cause["severity"] == "held":
        return None
    if cause["deadline"] == cause["since"]:
        return "needs a person"
    left_s = seconds_between(now, cause["deadline"])
    if left_s <= 0:
        return f"{duration(-left_s)} overdue"
    return f"due in {duration(left_s if left_s < 120 else round(left_s / 60) * 60)}"

"""This module lays out the causes at the top of `status`."""

from typing import Any

from rich.text import Text

from underway.cli.explaining.wording import MARKS, deadline, duration, more, seconds_between
from underway.cli.screen import Node, line

ROOTS_SHOWN = 8
_CONSEQUENCES_SHOWN = 4


def cause_trees(roots: list[dict[str, Any]], now: str) -> list[Node]:
    return [*(_root(each, now) for each in roots[:ROOTS_SHOWN]), *more(len(roots) - ROOTS_SHOWN)]


def _root(cause: dict[str, Any], now: str) -> Node:
    node = cause_node(cause, now)
    node.notes.append(next_line(cause))
    if cause["severity"] != "failure":
        for each, child in zip(cause["consequences"][:_CONSEQUENCES_SHOWN], node.children, strict=False):
            if each["severity"] == "failure":
                child.notes.append(next_line(each))
    return node


def next_line(cause: dict[str, Any]) -> Text:
    return line(("next: ", "dim"), (cause["command"], "bold cyan"))


def cause_node(cause: dict[str, Any], now: str, above: dict[str, Any] | None = None) -> Node:
    found = cause["consequences"]
    children = [cause_node(each, now, cause) for each in found[:_CONSEQUENCES_SHOWN]]
    children += more(len(found) - _CONSEQUENCES_SHOWN)
    notes = [line((cause["detail"], "dim"))] if cause["detail"] else []
    return Node(cause_text(cause, now, above), children, MARKS[cause["severity"]], notes)


def cause_text(cause: dict[str, Any], now: str, above: dict[str, Any] | None = None) -> Text:
    """Return a cause's line, without repeating what the line above it says."""
    subject = "" if above and cause["subject"] == above["subject"] else f"{cause['subject']}: "
    echo = above and cause["reason"] == above["reason"] == "AgentSilent"
    message = "it waits for that agent" if echo and not subject.startswith("cluster/") else cause["message"]
    age = cause["since"] and f"for {duration(seconds_between(cause['since'], now))}"
    times = "; ".join(filter(None, (age, deadline(cause, now))))
    return line((subject, "bold"), message, (f" ({times})" if times else "", "dim"))

"""This module lays out the answer of `why` for a person to read."""

from typing import Any

from underway.cli.explaining.cause_view import ROOTS_SHOWN, cause_node, cause_text, next_line
from underway.cli.explaining.commands import Commands
from underway.cli.explaining.ingress_view import route_node
from underway.cli.explaining.release_view import release_node
from underway.cli.explaining.subdomain_view import subdomain_node
from underway.cli.explaining.wording import MARKS, duration, more, seconds_between
from underway.cli.screen import Node, Span, columns, line
from underway.cli.status_text import marks_of, unread_nodes


def answer_trees(answer: dict[str, Any], report: dict[str, Any]) -> list[Node]:
    found = answer["causes"]
    causes = [_cause(each, answer["at"]) for each in found[:ROOTS_SHOWN]]
    itself = _itself(answer, report)
    if not found:
        itself.notes.append(line("It is not waiting for anything."))
    return [*causes, *more(len(found) - ROOTS_SHOWN), itself, *_events(answer), *unread_nodes(report)]


def _cause(cause: dict[str, Any], now: str) -> Node:
    node = cause_node(cause, now)
    node.notes += [line(("because ", "dim")) + cause_text(each, now) for each in cause["because"]]
    node.notes.append(next_line(cause))
    if cause["runbook"]:
        node.notes.append(line((f"manual: {cause['runbook']}", "dim")))
    return node


def _itself(answer: dict[str, Any], report: dict[str, Any]) -> Node:
    """Describe the subject as `status` shows it or, where `status` has no more to say, in one line."""
    kind, name = answer["kind"], answer["name"]
    if kind == "subdomain":
        (subdomain,) = (each for each in report["subdomains"] if each["name"] == name)
        return subdomain_node(subdomain, report, marks_of(report))
    if kind == "release":
        return release_node(
            next(each for each in report["releases"] if each["name"] == name), Commands(report)
        )
    if kind == "route":
        routes = report["ingress"]["routes"]
        return route_node(next(each for each in routes if f"{each['namespace']}/{each['name']}" == name))
    title = name if kind == name else f"{kind} {name}"
    mark = "idle" if answer["causes"] else "well"
    return Node(line((title, "bold"), f": {answer['state']}"), mark=MARKS[mark])


def _events(answer: dict[str, Any]) -> list[Node]:
    rows: list[list[Span]] = [
        [
            (f"{duration(seconds_between(each['at'], answer['at']))} ago", "dim"),
            each["object"],
            (each["reason"], "yellow" * (each["type"] == "Warning")),
            each["message"],
        ]
        for each in answer["events"]
    ]
    return [Node(line(("latest events", "bold")), [Node(text) for text in columns(rows)])] if rows else []

"""This module builds the answer of `why`: the causes that concern one subject, each traced to its root."""

from collections.abc import Iterator
from typing import Any

from underway.cli.explaining.cause import GENERAL, chains
from underway.cli.explaining.commands import Commands
from underway.cli.explaining.subjects import Subject

Described = dict[str, Any]


def answer(report: dict[str, Any], subject: Subject) -> dict[str, Any]:
    commands = Commands(report)
    found = [_traced(chain, subject, commands) for chain in _chains_of(report, subject)]
    return {
        "kind": subject.kind,
        "name": subject.name,
        "state": subject.state,
        "causes": found,
        "next": found[0]["next"] if found else None,
        "command": found[0]["command"] if found else None,
        "at": report["at"],
    }


def _chains_of(report: dict[str, Any], subject: Subject) -> Iterator[list[Described]]:
    if subject.kind == "topology":
        yield from ([each] for each in report["causes"])
        return
    # Without the masters, what the hub's resources say may be old; without routers no client gets through.
    general = set(GENERAL) if subject.kind not in ("route", "ingress", "routers") else set()
    about = {*subject.about, *general, *(["routers"] if subject.kind == "subdomain" else [])}
    for cause, *below in chains(report["causes"]):
        if cause["subject"] in about and not any(each["subject"] in about for each in below):
            # A heading over many that are alike explains none of them.
            yield [cause, *(each for each in below if " " not in each["subject"])]


def _traced(chain: list[Described], subject: Subject, commands: Commands) -> Described:
    cause, *below = chain
    # What is only under way is no remedy for what has failed.
    root = chain[-1] if cause["severity"] != "failure" or chain[-1]["severity"] == "failure" else cause
    command, cluster = root["next"], root["cluster"]
    circular = command == f"underway why {root['subject']}" and root["subject"] in subject.about
    # `why` does have more to say about the release that upgrades a node.
    if circular and not (subject.kind == "node" and root["subject"].startswith("release/")):
        command, cluster = subject.look, subject.cluster
        if root["severity"] == "progress" and subject.kind != "release":
            command, cluster = "underway wait", None
    return cause | {
        "because": [{key: value for key, value in e.items() if key != "consequences"} for e in below],
        "next": command,
        "command": commands.pasteable(command, cluster),
        "cluster": cluster,
        "runbook": root["runbook"] or cause["runbook"],
    }

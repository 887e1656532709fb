"""This module adds the namespace and the context to commands, so that they work in any terminal."""

import re
import shlex
from typing import Any

from underway.api import names

Report = dict[str, Any]

_PROGRAMS = "underway", "kubectl", "helm"
# These commands name a namespace, need none, or mean that of somebody else's chart.
_ELSEWHERE = re.compile(
    r" (-n|--namespace|-A|--all-namespaces)( |=|$)"
    r"|^kubectl (describe node|delete node|cordon|uncordon|apply --server-side) |^helm history ."
)
_HAS_CONTEXT = re.compile(r" --(kube-)?context( |=)")
_END_OF_FLAGS = re.compile(r" (?:--|\||>) |$")
_QUOTED = re.compile(r"`([^`]+)`")
_ENGINE = re.compile(r"\b[a-z][-a-z0-9]*-e[0-9]+\b")


class Commands:
    def __init__(self, report: Report) -> None:
        self._namespace: str = report["namespace"]
        self._helm_release: str | None = report["topology"]
        self._own_context: str | None = report["context"]
        self._contexts = {each["name"]: each["context"] for each in report["clusters"]}
        self._homes = {e["name"]: e["cluster"] for each in report["subdomains"] for e in each["engines"]}

    def pasteable(self, command: str, cluster: str | None = None) -> str:
        """Return the command with its namespace and context. `cluster` is the member to run it in."""
        return " && ".join(self._one(each, cluster) for each in command.split(" && "))

    def within(self, message: str, cluster: str | None = None) -> str:
        """Make each command that the message quotes pasteable. Underway's own commands are run in the hub."""

        def quoted(found: re.Match[str]) -> str:
            return f"`{self.pasteable(found[1], None if found[1].startswith('underway') else cluster)}`"

        return _QUOTED.sub(quoted, message)

    def completed(self, cause: dict[str, Any]) -> dict[str, Any]:
        """Return a described cause in which it and all its consequences have a pasteable `command` too."""
        return cause | {
            "message": self.within(cause["message"], cause["cluster"]),
            "command": self.pasteable(cause["next"], cause["cluster"]),
            "consequences": [self.completed(each) for each in cause["consequences"]],
        }

    def _one(self, command: str, cluster: str | None) -> str:
        program, _, arguments = command.partition(" ")
        if program not in _PROGRAMS or not arguments:
            return command
        if command == "helm rollback" and self._helm_release:
            command += f" {self._helm_release}"
        if program == "kubectl":
            homes = (self._homes.get(each) for each in _ENGINE.findall(command))
            cluster = next(filter(None, homes), cluster)
        end = next(_END_OF_FLAGS.finditer(command)).start()
        head, flags = command[:end], []
        if not _ELSEWHERE.search(head):
            flags += ["-n", self._namespace]
        if (context := self._context_of(cluster)) and not _HAS_CONTEXT.search(head):
            flags += ["--kube-context" if program == "helm" else "--context", context]
        return f"{head} {shlex.join(flags)}".rstrip() + command[end:]

    def _context_of(self, cluster: str | None) -> str | None:
        if cluster is None or cluster == names.HUB:
            return self._own_context
        # A command with this blank in it fails, where one without it would act on the hub.
        return self._contexts.get(cluster) or f"CONTEXT_OF_{cluster.upper().replace('-', '_')}"

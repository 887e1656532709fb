"""This module lists every command, so that help and completion can name them without importing any."""

from collections.abc import Sequence
from typing import NamedTuple


class Command(NamedTuple):
    name: str
    """The name is one word, or a group's name followed by one word."""
    function: str
    summary: str
    takes: str = ""
    """Completion offers these kinds of thing for the command's first argument."""


SECTIONS = {
    "Install": (
        Command("init", "init:init", "Print values to start from"),
        Command("validate", "validate:validate", "Check values, Routes, Releases and manifests, offline"),
        Command("check", "check:check", "Test whether a cluster is fit for an install"),
        Command("install", "install:install", "Install or upgrade, and wait until all is ready"),
        Command("connect", "connect:connect", "Print an application's host, port and login", "subdomain"),
        Command("shell", "shell:shell", "Run psql or valkey-cli on the active", "subdomain"),
        Command("join", "members:join", "Add a cluster", "context"),
        Command("leave", "members:leave", "Move a cluster's engines out, and remove it", "cluster"),
        Command("forget", "members:forget", "Write off a cluster that is gone for good", "cluster"),
    ),
    "See": (
        Command("status", "status:status", "Show everything in one tree, root cause first", "subdomain"),
        Command(
            "why",
            "why:why",
            "Say what a thing waits for, and the next command",
            "subdomain engine dataset cluster release",
        ),
        Command("history", "history:history", "Show the last changes of the active", "subdomain"),
        Command("queue", "queue:queue", "Show what waits for a place, and why"),
        Command("ui", "ui:ui", "Serve a live, read-only page on loopback"),
        Command("report", "report:report", "Make a support bundle, with secrets removed"),
    ),
    "Change": (
        Command("plan", "plan:plan", "Show the steps that a change would set off"),
        Command("wait", "wait:wait", "Wait until the latest spec is in force"),
        Command("pause", "steering:pause", "Hold a rollout or a Release", "subdomain release"),
        Command("resume", "steering:resume", "Have it go on", "subdomain release"),
        Command("approve", "steering:approve", "Allow a step that waits for a person", "subdomain"),
        Command("switchover", "moves:switchover", "Move the active, losing nothing", "subdomain"),
        Command("rotate", "rotate:rotate", "Change passwords or tokens, with no failed login", "subdomain"),
        Command("release wait", "release_wait:wait", "Follow a Release until it is applied", "release"),
        Command("abort", "steering:abort", "Give a Release up at the next safe point", "release"),
    ),
    "Repair": (
        Command(
            "retry",
            "repairs:retry",
            "Try an engine, a load or a Release again",
            "subdomain engine dataset release",
        ),
        Command("reseed", "repairs:reseed", "Have a standby copy the active afresh", "engine"),
        Command("failover", "moves:failover", "Choose the active where Underway will not", "subdomain"),
    ),
    "Try and test": (
        Command("demo", "demo:demo", "Upgrade a pair under write load, in a new lab"),
        Command("drill", "drill:drill", "Write during a switchover, and count what is lost", "subdomain"),
        Command("lab up", "lab:up", "Start a real Kubernetes on this machine"),
        Command("lab exec", "lab:exec_", "Run a command in it"),
        Command("lab fault", "lab:fault", "Kill, freeze, cut off or heal a part of it"),
        Command("lab down", "lab:down", "Remove it"),
    ),
    "Offline": (
        Command("dataset check", "dataset:check", "Show what a data file would load"),
        Command("driver check", "driver:check", "Test your own engine against the contract"),
        Command("release inspect", "release_inspect:inspect", "Show what a manifest would install"),
        Command("router template", "router:template", "Print the router's own template"),
        Command("router render", "router:render", "Render a template from Routes in a file"),
        Command("router migrate", "router:migrate", "Rewrite an OpenShift router's template"),
        Command("completion", "completion:completion", "Print the completion script for bash, zsh or fish"),
    ),
}
COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}
GROUPS = {
    "dataset": "Reference data, such as pricing and tax",
    "driver": "Your own engine, under the custom driver",
    "lab": "A real Kubernetes on this machine",
    "release": "Upgrades of the OS, Kubernetes and Helm charts",
    "router": "The router's templates, offline",
}
_COMMON = "--context", "--namespace", "-n", "--output", "-o"


def choices(group: str) -> dict[str, str]:
    """Return the words that may follow a group's name, or the program's for "", with their meanings."""
    paths = ((each.name.rpartition(" "), each.summary) for each in COMMANDS.values())
    return {word: summary for (parent, _, word), summary in paths if parent == group} | (
        {} if group else GROUPS
    )


def split(words: Sequence[str]) -> tuple[str, list[str]]:
    """Return the name of the command or group, or "", and the remaining words.

    As with kubectl, -n and the other common options may come before the name.
    """
    name, rest = "", list(words)
    common: list[str] = []
    while rest and name not in COMMANDS:
        if rest[0] in choices(name):
            name = f"{name} {rest.pop(0)}".strip()
        elif rest[0].partition("=")[0] in _COMMON and (len(rest) > 1 or "=" in rest[0]):
            count = 1 if "=" in rest[0] else 2
            common, rest = common + rest[:count], rest[count:]
        else:
            break
    # Without a command the common options mean nothing, and the word after them needs an answer.
    return name, common + rest if name in COMMANDS else rest

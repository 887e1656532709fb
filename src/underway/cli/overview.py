"""This module lays out the help. It imports nothing heavy, so that help appears at once."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from underway.cli.catalogue import COMMANDS, GROUPS, SECTIONS, choices

PAGES = Path(__file__).with_name("usage.json")

_ABOUT = "Runs active/standby stateful services on Kubernetes, and upgrades them while they serve."
_EXAMPLES = (
    "init valkey > values.yaml",
    "install -n data -f values.yaml --image registry.example.com/underway",
    "status -n data",
)
_NARROWEST, _WIDEST = 60, 100


def overview(program: str) -> str:
    indent = max(map(len, COMMANDS))
    listed = (
        section(title, listing({each.name: each.summary for each in commands}, indent))
        for title, commands in SECTIONS.items()
    )
    return "\n\n".join(
        [
            wrapped(_ABOUT),
            section("Usage", [f"{program} COMMAND [--context CONTEXT] [-n NAMESPACE] [-o json]"]),
            *listed,
            section("Examples", [f"{program} {each}" for each in _EXAMPLES]),
            wrapped(f"`{program} COMMAND --help` has its options and examples, and --version the version."),
        ]
    )


def group_overview(program: str, group: str) -> str:
    return "\n\n".join(
        [
            f"{GROUPS[group]}.",
            section("Usage", [f"{program} {group} COMMAND"]),
            section("Commands", listing(choices(group))),
            f"`{program} {group} COMMAND --help` has its options and examples.",
        ]
    )


def command_help(program: str, command: str) -> str:
    page = json.loads(PAGES.read_bytes())[command]
    indent = max(len(name) for entries in page["sections"].values() for name in entries)
    return "\n\n".join(
        [
            *map(wrapped, page["prose"]),
            section("Usage", [f"{program} {page['synopsis']}"]),
            section("Examples", [f"{program} {each}" for each in page["examples"]]),
            *(section(title, listing(entries, indent)) for title, entries in page["sections"].items()),
        ]
    )


def section(title: str, lines: Iterable[str]) -> str:
    heading = f"\x1b[1m{title}:\x1b[0m" if sys.stdout.isatty() else f"{title}:"
    return "\n".join([heading, *(f"  {line}" for line in lines)])


def listing(entries: dict[str, str], indent: int = 0) -> list[str]:
    indent = max(indent, *map(len, entries)) + 2
    return [
        (name if at == 0 else "").ljust(indent) + line
        for name, text in entries.items()
        for at, line in enumerate(wrapped(text, indent + 2).split("\n"))
    ]


def wrapped(text: str, taken: int = 0) -> str:
    width = min(_WIDEST, max(_NARROWEST, shutil.get_terminal_size().columns))
    return textwrap.fill(" ".join(text.split()), max(20, width - taken), break_on_hyphens=False)

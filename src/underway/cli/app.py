"""This module is the command's entry point, and turns failures into messages for the user.

Slow imports are made where they are needed, so that `--help` does not wait for them.
"""

import difflib
import io
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from underway import __version__
from underway.cli.catalogue import COMMANDS, choices, split
from underway.cli.overview import command_help, group_overview, overview
from underway.cli.text import printable

_HELP = {"--help", "-h"}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    program = "kubectl underway" if Path(sys.argv[0]).stem == "kubectl-underway" else "underway"
    try:
        try:
            _dispatch(program, sys.argv[1:])
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain again when it flushes at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)


def complete_for_kubectl() -> None:
    """Print completions for kubectl.

    kubectl runs `kubectl_complete-underway` with the words after `kubectl underway`.
    """
    _dispatch("kubectl underway", ["__complete", *sys.argv[1:]])


def _dispatch(program: str, words: list[str]) -> None:
    if words[:1] == ["__complete"]:
        from underway.cli.candidates import answer

        print(answer(words[1:]))
        return
    name, rest = split([*words[1:], "--help"] if words[:1] in (["help"], ["--help"], ["-h"]) else words)
    if name in COMMANDS and _HELP.intersection(rest[: rest.index("--")] if "--" in rest else rest):
        print(command_help(program, name))
    elif name in COMMANDS:
        _run(program, name, rest)
    elif "--version" in rest:
        print(__version__)
    elif not rest or rest[0] in _HELP:
        print(group_overview(program, name) if name else overview(program))
    else:
        _misused(program, name, _unknown(name, rest[0]))


def _unknown(group: str, word: str) -> str:
    if word.startswith("-"):
        return f"a command must come before {word}."
    known = [f"{group} {each}".strip() for each in choices(group)]
    wanted = f"{group} {word}".strip()
    close = [each for each in COMMANDS if each.endswith(f" {word}")]
    close = close or difflib.get_close_matches(wanted, known, n=1)
    return f"there is no command {wanted!r}." + (f" Did you mean `{close[0]}`?" if close else "")


def _run(program: str, command: str, rest: list[str]) -> None:
    from cyclopts import CycloptsError

    from underway.cli.parser import parser
    from underway.core import Refused, Unavailable

    try:
        parser()([*command.split(), *rest])
    except CycloptsError as error:
        _misused(program, command, str(error))
    except (Refused, Unavailable) as error:
        sys.exit(f"underway: {printable(str(error))}")


def _misused(program: str, name: str, problem: str) -> NoReturn:
    where = f"{program} {name}".strip()
    print(f"underway: {printable(problem)} See `{where} --help`.", file=sys.stderr)
    sys.exit(2)

"""This module finds the completions of a command line, in the form that kubectl expects of a plugin."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from underway.cli.catalogue import COMMANDS, choices, split

if TYPE_CHECKING:
    from cyclopts import Argument

_FILES, _NO_FILES = ":0", ":4"
_OPTIONS_TAKE = {"context": "context", "member_context": "context", "namespace": "namespace", "to": "engine"}
# A shell puts a candidate on the command line as it is.
_HARMLESS = re.compile(r"[\w@./:=+-]+", re.ASCII)

Candidates = dict[str, str] | None
"""The keys are completions, and the values their meanings. With None, the shell offers files."""


def answer(words: Sequence[str]) -> str:
    """Return the completions of the last word, which is the one that is being typed."""
    *before, typed = words or [""]
    name, rest = split(before)
    found = _of_command(name, rest, typed) if name in COMMANDS else _before_command(name, rest)
    if found is None:
        return _FILES
    fitting = (each for each in found if each.startswith(typed) and _HARMLESS.fullmatch(each))
    return "\n".join([*(f"{each}\t{found[each]}".rstrip() for each in fitting), _NO_FILES])


def _before_command(group: str, rest: list[str]) -> Candidates:
    # Any command would do, for an option that all of them take.
    return _of_command("queue", rest, "") if rest else choices(group)


def _of_command(command: str, rest: list[str], typed: str) -> Candidates:
    from underway.cli.parser import arguments, flags, parser_of

    if "--" in rest:
        return None
    placed, options = arguments(parser_of(command))
    by_flag = {flag: each for each in options for flag in flags(each)}
    given, count, awaited = {}, 0, None
    for word in rest:
        flag, equals, value = word.partition("=")
        if awaited:
            given[awaited.field_info.name], awaited = word, None
        elif flag in by_flag and equals:
            given[by_flag[flag].field_info.name] = value
        elif flag in by_flag:
            awaited = None if by_flag[flag].is_flag() else by_flag[flag]
        else:
            count += 1
    if awaited:
        return _of_option(awaited, given)
    flag, equals, _ = typed.partition("=")
    if equals and flag in by_flag:
        values = _of_option(by_flag[flag], given)
        return values and {f"{flag}={each}": meaning for each, meaning in values.items()}
    if typed.startswith("-"):
        meanings = {flag: (each.parameter.help or "").partition(".")[0] for flag, each in by_flag.items()}
        return {flag: " ".join(text.split()) for flag, text in meanings.items()} | {"--help": "Show the help"}
    if placed and placed[-1].is_var_positional():
        count = min(count, len(placed) - 1)
    if count >= len(placed):
        return {}
    return _values(placed[count], "" if count else COMMANDS[command].takes, given)


def _of_option(option: "Argument", given: dict[str, str]) -> Candidates:
    return _values(option, _OPTIONS_TAKE.get(option.field_info.name, ""), given)


def _values(argument: "Argument", kinds: str, given: dict[str, str]) -> Candidates:
    if kinds:
        from underway.cli.known_names import known_names

        return known_names(kinds.split(), given.get("context"), given.get("namespace"))
    if "Path" in str(argument.hint):
        return None
    return dict.fromkeys(argument.get_choices() or (), "")

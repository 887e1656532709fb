"""This module writes each command's help, from its signature and its docstring.

The examples are the docstring's lines of the form "Example: `...`". `make generate` runs this module, since
importing a command takes too long for a `--help`.
"""

import inspect
import json
import re

from cyclopts import App, Argument

from underway.cli.catalogue import COMMANDS
from underway.cli.options import Options
from underway.cli.overview import PAGES
from underway.cli.parser import arguments, flags, parser_of

_EXAMPLE = re.compile(r"^Example: `underway (.+)`$", re.MULTILINE)
_ARGS = re.compile(r"^Args:$.*", re.MULTILINE | re.DOTALL)


def pages() -> str:
    return json.dumps({command: _page(command) for command in COMMANDS}, indent=1, ensure_ascii=False) + "\n"


def _page(command: str) -> dict[str, object]:
    app = parser_of(command)
    placed, options = arguments(app)
    common = [each for each in options if each.field_info.name in Options.__dataclass_fields__]
    own = [each for each in options if each.field_info.name not in Options.__dataclass_fields__]
    required = (f"{flags(each)[-1]} {_value(each)}" for each in own if each.required)
    prose = _EXAMPLE.sub("", _ARGS.sub("", _docstring(app))).split("\n\n")
    sections = {
        "Arguments": {_name(each): _meaning(each) for each in placed},
        "Options": {_heading(each): _meaning(each) for each in own},
        "Options of every command": {_heading(each): _meaning(each) for each in common},
    }
    return {
        "prose": [" ".join(each.split()) for each in prose if each.strip()],
        "synopsis": " ".join([command, *required, "[OPTIONS]", *map(_in_synopsis, placed)]),
        "examples": examples(app),
        "sections": {title: entries for title, entries in sections.items() if entries},
    }


def examples(app: App) -> list[str]:
    """Return a command's examples, each without the program's name."""
    return _EXAMPLE.findall(_docstring(app))


def _docstring(app: App) -> str:
    return inspect.getdoc(app.default_command) or ""


def _name(argument: Argument) -> str:
    return str(argument.field_info.name).upper().replace("_", "-")


def _in_synopsis(argument: Argument) -> str:
    if _name(argument) == "COMMAND":
        return "[-- COMMAND...]"
    name = _name(argument) + "..." * argument.is_var_positional()
    return name if argument.required else f"[{name}]"


def _value(option: Argument) -> str:
    if option.is_flag():
        return ""
    if option.parameter.metavar:
        return option.parameter.metavar
    return "SECONDS" if _name(option) == "TIMEOUT" else _name(option).rpartition("-")[2]


def _heading(option: Argument) -> str:
    return f"{', '.join(flags(option))} {_value(option)}".strip()


def _meaning(argument: Argument) -> str:
    said = [argument.parameter.help or ""]
    if choices := argument.get_choices():
        said.append(f"One of: {', '.join(choices)}.")
    default = argument.field_info.default
    if default and type(default) in (str, int, float):
        said.append(f"The default is {default}.")
    return " ".join(said)


if __name__ == "__main__":
    PAGES.write_text(pages(), encoding="utf-8")

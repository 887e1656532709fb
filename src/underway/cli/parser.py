"""This module turns the catalogue into a cyclopts app. A command is imported when it is first looked at."""

from cyclopts import App, Argument

from underway import __version__
from underway.cli.catalogue import COMMANDS, GROUPS


def parser() -> App:
    app = App(name="underway", version=__version__, exit_on_error=False, print_error=False)
    for group in GROUPS:
        app.command(App(name=group))
    for command in COMMANDS.values():
        group, _, word = command.name.rpartition(" ")
        (app[group] if group else app).command(f"underway.cli.{command.function}", name=word)
    return app


def parser_of(command: str) -> App:
    app = parser()
    for word in command.split():
        app = app[word]
    return app


def arguments(app: App) -> tuple[list[Argument], list[Argument]]:
    """Return a command's positional arguments and its options."""
    shown = [each for each in app.assemble_argument_collection(parse_docstring=True) if each.show]
    placed = [each for each in shown if each.field_info.is_positional]
    return placed, [each for each in shown if not each.field_info.is_positional]


def flags(option: Argument) -> list[str]:
    """Return an option's flags, the short one first."""
    return sorted((name for name in option.names if name not in option.negatives), key=len)

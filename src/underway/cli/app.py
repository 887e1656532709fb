"""The commands, and how their failures reach a person."""

import io
import sys

from cyclopts import App, CycloptsError

from underway import __version__
from underway.cli.text import printable
from underway.core import Refused, Unavailable

# By name, so that a command imports only what it needs.
_COMMANDS = {
    "demo": "demo:demo",
    "init": "init:init",
    "check": "check:check",
    "install": "install:install",
    "plan": "plan:plan",
    "status": "status:status",
    "why": "why:why",
    "report": "report:report",
    "ui": "ui:ui",
    "wait": "wait:wait",
    "switchover": "moves:switchover",
    "failover": "moves:failover",
    "history": "history:history",
    "queue": "queue:queue",
    "reseed": "repairs:reseed",
    "retry": "repairs:retry",
    "pause": "steering:pause",
    "resume": "steering:resume",
    "abort": "steering:abort",
    "approve": "approve:approve",
    "join": "join:join",
    "leave": "leave:leave",
    "forget": "leave:forget",
    "connect": "connect:connect",
    "drill": "drill:drill",
    "validate": "validate:validate",
}
_GROUPS = {
    "dataset": ("Reference data, such as pricing and tax.", {"check": "dataset:check"}),
    "driver": ("Your own engine, under the custom driver.", {"check": "driver:check"}),
    "release": (
        "Upgrades of the OS, Kubernetes and Helm charts.",
        {"inspect": "release_inspect:inspect", "wait": "release_wait:wait"},
    ),
    "router": (
        "The router's templates, offline.",
        {"template": "router:template", "render": "router:render", "migrate": "router:migrate"},
    ),
    "lab": (
        "A real Kubernetes on this machine.",
        {"up": "lab:up", "down": "lab:down", "exec": "lab:exec_", "fault": "lab:fault"},
    ),
}


def _app() -> App:
    app = App(
        name="underway",
        help="Runs active/standby stateful services on Kubernetes, and upgrades them while they serve.",
        version=__version__,
    )
    _add(app, _COMMANDS)
    for name, (about, commands) in _GROUPS.items():
        app.command(_add(App(name=name, help=about), commands))
    return app


def _add(parent: App, commands: dict[str, str]) -> App:
    for name, function in commands.items():
        parent.command(f"underway.cli.{function}", name=name)
    return parent


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _app()(exit_on_error=False, print_error=False)
    except CycloptsError as error:
        print(f"underway: {printable(str(error))} See --help.", file=sys.stderr)
        sys.exit(2)
    except (Refused, Unavailable) as error:
        sys.exit(f"underway: {printable(str(error))}")
    except KeyboardInterrupt:
        sys.exit(130)

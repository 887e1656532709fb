"""This module checks a template and runs each of its defines."""

from collections.abc import Callable

from underway.ingress.routes.model import Routing
from underway.ingress.templates.impl.checking import check
from underway.ingress.templates.impl.data import template_data
from underway.ingress.templates.impl.helpers import Helpers, with_checked_arguments
from underway.ingress.templates.impl.language import Halt, Program, parse
from underway.ingress.templates.impl.paths import define_paths
from underway.ingress.templates.types import Setting

_PIECE_CHARACTERS = 2**16


class Output:
    """An Output hands each file on in pieces, so that none is held whole."""

    def __init__(self, send: Callable[[str, str], None], limit_bytes: int) -> None:
        self.path = ""
        self._send = send
        self._limit_bytes = limit_bytes
        self._sent_bytes = 0
        self._waiting: list[str] = []
        self._waiting_characters = 0

    def write(self, text: str) -> int:
        self._waiting.append(text)
        self._waiting_characters += len(text)
        if self._waiting_characters > _PIECE_CHARACTERS:
            self.flush()
        return len(text)

    def flush(self) -> None:
        # printf can make half of a surrogate pair.
        encoded = "".join(self._waiting).encode(errors="replace")
        self._waiting, self._waiting_characters = [], 0
        self._sent_bytes += len(encoded)
        if self._sent_bytes > self._limit_bytes:
            raise Halt(f"it writes more than {self._limit_bytes // 2**20} MiB")
        self._send(self.path, encoded.decode())


def execute(source: str, routing: Routing, setting: Setting, output: Output) -> None:
    """Check and run the template. Raise Fault if it fails, or Halt where no action was running."""
    data = template_data(routing, setting)
    helpers = Helpers(data, setting.env)
    functions = helpers.functions()
    defines = parse(source, functions)
    check(defines, functions)
    paths = define_paths(defines, setting.working_dir)
    program = Program(source, {name: with_checked_arguments(name, each) for name, each in functions.items()})
    for name, path in paths.items():
        helpers.define, output.path = name, path
        program.execute(name, data, output)
        output.flush()
    for path, text in helpers.allowlists.items():
        output.path = path
        output.write(text)
        output.flush()

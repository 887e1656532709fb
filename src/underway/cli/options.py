"""This module defines the options that every command takes, and the types of those that several take."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from underway.cli.text import printable

Files = Annotated[Sequence[Path], Parameter(alias="-f", negative="")]
Repeated = Annotated[tuple[str, ...], Parameter(negative=())]
Seconds = Annotated[float, Parameter(validator=validators.Number(gt=0))]


@Parameter(name="*")
@dataclass(frozen=True)
class Options:
    context: str | None = None
    """The kubeconfig context to use."""
    namespace: Annotated[str | None, Parameter(alias="-n")] = None
    """The topology's namespace. The default is the context's."""
    output: Annotated[Literal["text", "json"], Parameter(alias="-o")] = "text"
    """How to print the result."""

    def follow_with(self, command: str = "wait") -> str:
        """Return the advice to follow what a command has begun, in the same context and namespace."""
        flags = [
            *(["-n", self.namespace] if self.namespace else ()),
            *(["--context", self.context] if self.context else ()),
        ]
        return f"Follow it with `{' '.join(['underway', command, *map(shlex.quote, flags)])}`."

    def emit(self, data: object, text: str) -> None:
        """Print the command's result in the form that was asked for."""
        print(json.dumps(data, indent=2) if self.output == "json" else text, flush=True)

    def emit_lines(self, data: object, lines: Iterable[str]) -> None:
        """Print the result as `emit` does, with the control characters in each line escaped."""
        self.emit(data, "\n".join(map(printable, lines)))


DEFAULTS = Options()

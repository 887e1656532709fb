"""This module defines the options that every command takes, and the type of a timeout."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter, validators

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

    def emit(self, data: object, text: str) -> None:
        """Print the command's result in the form that was asked for."""
        print(json.dumps(data, indent=2) if self.output == "json" else text, flush=True)


DEFAULTS = Options()

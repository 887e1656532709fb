"""These messages pass over the pipes between a drill and its writer, as one line of JSON each."""

from typing import Literal

from msgspec import Struct

from underway.cli.drilling.types import Patience, Result, Trace
from underway.drivers.capabilities import Endpoint


class Settings(Struct):
    """The settings are the first line that the writer reads."""

    driver: str
    target: Endpoint
    confirm: bool
    patience: Patience


Operation = Literal["start", "progress", "lap", "trace", "stop_writing", "finish"]
Answer = Result | Trace | float | None


class Call(Struct):
    """A call has a number, because a caller that was interrupted leaves a reply behind."""

    number: int
    operation: Operation
    target: Endpoint | None
    """If `finish` is given a target, it reads back through that one."""


class Reply(Struct):
    number: int
    value: Answer = None
    unavailable: str | None = None
    refused: str | None = None

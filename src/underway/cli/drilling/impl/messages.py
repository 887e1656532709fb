"""These messages pass over the pipes between a drill and its writer, as one line of JSON each."""

from msgspec import Struct

from underway.cli.drilling.types import Patience, Result, Trace
from underway.drivers.capabilities import Endpoint


class Settings(Struct):
    """The settings are the first line that the writer reads."""

    driver: str
    target: Endpoint
    confirm: bool
    patience: Patience


class Start(Struct, tag=True): ...


class Progress(Struct, tag=True): ...


class Lap(Struct, tag=True): ...


class Latencies(Struct, tag=True): ...


class StopWriting(Struct, tag=True): ...


class Finish(Struct, tag=True):
    target: Endpoint | None


Request = Start | Progress | Lap | Latencies | StopWriting | Finish
Answer = Result | Trace | float | None


class Call(Struct):
    """A call has a number, because a caller that was interrupted leaves a reply behind."""

    number: int
    request: Request


class Reply(Struct):
    number: int
    value: Answer = None
    unavailable: str | None = None
    refused: str | None = None

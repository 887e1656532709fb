"""Where a dataset goes, and the mark that it leaves there."""

from dataclasses import dataclass, field

from msgspec import Struct


class Loaded(Struct, frozen=True):
    """The mark that is stored in the engine, and changes together with the data."""

    version: str
    checksum: str
    rows: int


@dataclass(frozen=True)
class Destination:
    """An engine, as an application reaches it."""

    driver: str
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str = ""

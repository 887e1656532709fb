"""Where a dataset goes, and the mark that it leaves there."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Destination:
    """An engine, as an application reaches it."""

    driver: str
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str = ""

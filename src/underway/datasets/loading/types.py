"""This module defines where a dataset goes."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Destination:
    """A Destination is an engine, as an application reaches it."""

    driver: str
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str = ""

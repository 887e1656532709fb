"""This module defines what the drill needs from a kind of engine.

Every call raises `Unavailable` when the connection is of no more use.
"""

from typing import Protocol

from underway.core import Unavailable


class Closed(Unavailable):
    """The other end accepted the connection, and then closed it."""


class ErrorReply(Exception):
    """The engine answered with an error. The connection is still good."""

    def __init__(self, message: str, *, lasting: bool) -> None:
        super().__init__(message)
        self.lasting = lasting
        """This is true if the credentials are at fault, so that waiting will not help."""


class Connection(Protocol):
    def write(self, client: int, number: int, confirm: bool) -> bool:
        """Store `number` for `client`. False means that a confirmation was asked for and did not come."""

    def read(self, client: int) -> bytes:
        """Return the client's stored numbers as a bitmap, in which 0 is the first byte's highest bit."""

    def delete(self, client: int) -> None: ...

    def close(self) -> None: ...

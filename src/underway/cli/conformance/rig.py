"""This module defines what the suite needs beside a driver: engines to start and harm, and their clients."""

from typing import Literal, Protocol

from underway.drivers import Access, Driver

Outcome = Literal["failed", "acknowledged", "confirmed"]
"""A write is `confirmed` if it is acknowledged and the engine says that its follower has it too."""


class Client(Protocol):
    """A client is one connection of an application, and never reconnects. A call that hangs is cancelled."""

    async def write(self, key: str) -> Outcome:
        """Write a new key, made of letters and digits. Return "failed" if the connection has ended."""

    async def has(self, key: str) -> bool:
        """Return whether the engine, which is open, has the key. Raise `Unavailable` if it does not say."""

    async def close(self) -> None: ...


class Subject(Protocol):
    """A subject is one engine under test. A method that starts the engine may return before it answers."""

    @property
    def driver(self) -> Driver: ...

    @property
    def access(self) -> Access: ...

    @property
    def address(self) -> str:
        """The engine's followers are given this address as their source."""

    async def client(self) -> Client:
        """Open a connection. Raise `Unavailable` if the engine takes none."""

    async def crash(self) -> None:
        """Kill the engine, and start it again."""

    async def restart(self) -> None:
        """Stop the engine as an upgrade does, and start it again."""

    async def set_aside(self) -> None:
        """Keep a copy of the engine's data, as after a failover. The engine is closed when this is called."""

    async def erase(self) -> None:
        """Stop the engine, and start it again without its data, as a reseed does."""

    def freeze(self) -> None:
        """Freeze every process of the engine."""

    def thaw(self) -> None: ...

    async def remove(self) -> None:
        """End every process of the engine, frozen or not."""


class Rig(Protocol):
    async def launch(self, name: str) -> Subject:
        """Start an engine on an empty volume. All engines share credentials. `Refused` ends the suite."""

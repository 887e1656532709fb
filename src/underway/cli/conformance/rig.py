"""What the suite needs beside a driver: engines to start and to harm, and an application's view of them."""

from typing import Literal, Protocol

from underway.drivers import Access, Driver

Outcome = Literal["failed", "acknowledged", "confirmed"]
"""confirmed: acknowledged, and the engine says that its follower has it too."""


class Client(Protocol):
    """One connection of an application. It never reconnects. Any call may hang, and is then cancelled."""

    async def write(self, key: str) -> Outcome:
        """The key is new, and consists of letters and digits. A connection that has ended has failed."""

    async def has(self, key: str) -> bool:
        """It is asked only of an open engine. `Unavailable` where the engine does not say."""

    async def close(self) -> None: ...


class Subject(Protocol):
    """One engine under test. A method that starts it may return before it answers."""

    @property
    def driver(self) -> Driver: ...

    @property
    def access(self) -> Access: ...

    @property
    def address(self) -> str:
        """What its followers are given as their source."""

    async def client(self) -> Client:
        """`Unavailable` where the engine takes no connection."""

    async def crash(self) -> None:
        """Kill it, and start it again."""

    async def restart(self) -> None:
        """Stop it as an upgrade does, and start it again."""

    async def set_aside(self) -> None:
        """Keep a copy of its data, as after a failover. It is closed."""

    async def erase(self) -> None:
        """Stop it, and start it again without its data, as a reseed does."""

    def freeze(self) -> None:
        """Every process of it."""

    def thaw(self) -> None: ...

    async def remove(self) -> None:
        """End every process of it, frozen or not."""


class Rig(Protocol):
    async def launch(self, name: str) -> Subject:
        """Start an engine on an empty volume. All have the same credentials. `Refused` ends the suite."""

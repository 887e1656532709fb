"""What Underway needs to know about one kind of engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from underway.drivers.state import EngineState, Posture, Stamp, Vitals

Credentials = Mapping[str, str]


@dataclass(frozen=True)
class Launch:
    """How to run the engine in its stock image."""

    command: str
    """POSIX shell. It starts the engine closed, and its last process is the engine itself."""
    environment: Mapping[str, str]
    secrets: Mapping[str, str]
    """Further variables, each with its key in the credentials."""
    stop_signal: str
    user: int
    data_path: str
    data_files: tuple[str, ...]
    """Under `data_path`: all that the engine stores. A file in them is only ever added to, or replaced."""


@dataclass(frozen=True)
class Login:
    """What an application connects with."""

    username: str
    password: str = field(repr=False)
    database: str


class Session(Protocol):
    """One connection to one engine. It never reconnects, so a call cannot reach a later process."""

    async def state(self) -> EngineState: ...

    async def assume(self, posture: Posture) -> EngineState:
        """Stopping part-way never leaves the engine taking writes that neither posture would take."""

    async def stamp(self, stamp: Stamp) -> EngineState: ...

    async def vitals(self) -> Vitals: ...

    async def broken(self) -> None:
        """Return as soon as the engine's process has ended. It may run beside any other call."""

    async def close(self) -> None: ...


class Driver(Protocol):
    @property
    def port(self) -> int: ...

    @property
    def self_fence_s(self) -> float:
        """How long a guarded engine may go on acknowledging writes after its follower has left."""

    @property
    def setting_pattern(self) -> str:
        """What the name of a setting looks like."""

    @property
    def reserved_settings(self) -> frozenset[str]:
        """The settings that users may not give, because fencing or persistence rests on them."""

    def new_credentials(self) -> Credentials: ...

    def login(self, credentials: Credentials) -> Login: ...

    def launch(self, engine: str, config: Mapping[str, str]) -> Launch: ...

    async def connect(self, engine: str, host: str, credentials: Credentials) -> Session:
        """Connect to that engine and no other, and end every earlier session of an operator in it."""


Drivers = Mapping[str, Driver]

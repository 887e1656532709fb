"""This module defines what Underway needs to know about one kind of engine."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from msgspec.structs import replace

from underway.api import EngineSettings, SubdomainSettings
from underway.drivers.capabilities import Capabilities
from underway.drivers.state import EngineState, Posture, Stamp, Vitals

Credentials = Mapping[str, str]
TlsStart = Literal["direct", "postgres"]
"""Clients begin TLS either with their first byte, or by PostgreSQL's SSLRequest."""
ClientTls = Literal["", TlsStart]
"""The routers require this TLS of a sub-domain's clients. An empty string means no TLS."""

STATE_PATH = "/dev/shm/underway"
"""Every container may write to this path. An emptyDir would make a plain `kubectl drain` refuse the pod."""

HOST_VARIABLE = "UNDERWAY_HOST"
DATA_VARIABLE = "UNDERWAY_DATA"


@dataclass(frozen=True)
class Launch:
    """A launch says how to run the engine in its stock image."""

    command: str
    """This POSIX shell command starts the engine closed. Its last process is the engine itself."""
    environment: Mapping[str, str]
    secrets: Mapping[str, str]
    """This maps further environment variables to their keys in the credentials."""
    stop_signal: str
    user: int
    data_path: str
    set_aside: str
    """This POSIX shell script keeps a copy of what only this engine has.

    It runs in `data_path` beside a closed engine. Each copy is a new folder whose name starts with
    `set-aside`. No script removes an earlier one.
    """
    erase: str
    """This POSIX shell script removes the data, but keeps a copy.

    It runs in `data_path` with the engine stopped.
    """


@dataclass(frozen=True)
class OwnLaunch:
    """This is what is added to a user's own pod templates. Such an engine's sessions are `Steward`s.

    Whoever runs the engine also sets `HOST_VARIABLE` to the address to listen on, and `DATA_VARIABLE` to its
    folder.
    """

    environment: Mapping[str, str]
    secrets: Mapping[str, str]
    """This maps further environment variables to their keys in the credentials."""


@dataclass(frozen=True)
class Access:
    """This holds what a driver needs to reach one engine."""

    engine: str
    host: str
    credentials: Credentials = field(repr=False)
    settings: EngineSettings
    shell: Callable[[str], Awaitable[str]]
    """This runs a script in the engine's container and returns the output.

    It is slow, and needs the API server.
    """


@dataclass(frozen=True)
class Login:
    """An application connects with this login."""

    username: str
    password: str = field(repr=False)
    database: str
    scheme: str = ""
    """This is the scheme of the login's URIs, if the protocol has one."""


class Session(Protocol):
    """A session talks to one incarnation of one engine.

    No call reaches a later incarnation, or takes effect after a later session began.
    """

    async def state(self) -> EngineState: ...

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        """Put the engine into `posture`.

        Stopping part-way never leaves the engine taking writes that neither posture would take. `awaited` are
        the engines that follow nobody now, and may come to follow this one.
        """

    async def prepare(self) -> None:
        """Do now what would lengthen a switchover's pause. `Unavailable` means that more time is needed."""

    async def configure(self, settings: EngineSettings) -> None:
        """Apply the settings that `launch` leaves out, since they need no restart.

        After `Refused`, nothing has changed.
        """

    async def keep_login(self, login: Login) -> None:
        """From now on, keep the applications' login equal to `login`. Report an obstacle while it fails."""

    async def stamp(self, stamp: Stamp) -> EngineState: ...

    async def vitals(self) -> Vitals: ...

    async def broken(self) -> None:
        """Return as soon as the engine's process has ended. This call may run beside any other."""

    async def close(self) -> None: ...


@runtime_checkable
class Steward(Session, Protocol):
    """This session's engine has no process 1 of ours, and so does that process's chores itself."""

    async def stop(self) -> None:
        """Return once all of the engine's data is on its volume. The engine's process then ends."""

    async def set_aside(self) -> None:
        """Have a closed engine keep a copy of its data."""

    async def erase(self) -> None:
        """Make a closed engine blank."""

    async def position_at(self, host: str) -> int:
        """Return the position of the engine's companion at `host`. This call may run beside any other."""


class Driver(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    def port(self, settings: EngineSettings) -> int: ...

    def self_fence_s(self, settings: EngineSettings) -> float:
        """Return how long a guarded engine may go on acknowledging writes after its follower has left."""

    @property
    def setting_pattern(self) -> str:
        """The name of a setting must match this pattern."""

    @property
    def reserved_settings(self) -> frozenset[str]:
        """Users may not give these settings, because fencing or persistence rests on them."""

    @property
    def image_pattern(self) -> str:
        """An image's reference must contain this pattern."""

    @property
    def follows_earlier_formats(self) -> bool:
        """This tells whether an engine can copy from one of an earlier data format.

        No engine can copy from a later format.
        """

    @property
    def tls_start(self) -> TlsStart: ...

    def data_format(self, image: str) -> int | None:
        """Return the format in which that image stores and sends its data, if its tag tells."""

    def reads(self, own: int, other: int) -> bool:
        """Tell whether an engine of the format `own` can take data of the format `other`."""

    def new_credentials(self) -> Credentials: ...

    def login(self, credentials: Credentials) -> Login: ...

    def launch(self, engine: str, settings: EngineSettings) -> Launch | OwnLaunch: ...

    async def connect(self, access: Access) -> Session:
        """Connect to that engine and no other, and end every earlier session of an operator in it."""


Drivers = Mapping[str, Driver]


def client_tls(driver: Driver, settings: SubdomainSettings) -> ClientTls:
    return driver.tls_start if settings.client_tls else ""


def applies_live(driver: Driver, engine: str, old: EngineSettings, new: EngineSettings) -> bool:
    """Tell whether `new` needs no restart: only `config` changes, and the launch stays the same."""
    # The storage class matters only to a volume that is yet to be made.
    old = replace(old, storage=replace(old.storage, class_name=new.storage.class_name))
    return old.changed(new) in ([], ["config"]) and driver.launch(engine, old) == driver.launch(engine, new)

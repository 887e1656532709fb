"""What Underway needs to know about one kind of engine."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from msgspec.structs import replace

from underway.api import EngineSettings, SubdomainSettings
from underway.drivers.capabilities import Capabilities
from underway.drivers.state import EngineState, Posture, Stamp, Vitals

Credentials = Mapping[str, str]
TlsStart = Literal["direct", "postgres"]
"""How clients begin TLS: with their first byte, or by PostgreSQL's SSLRequest."""
ClientTls = Literal["", TlsStart]
"""What the routers require of a sub-domain's clients. Empty for no TLS."""

STATE_PATH = "/dev/shm/underway"
"""Every container may write there. An emptyDir would make a plain `kubectl drain` refuse the pod."""

HOST_VARIABLE = "UNDERWAY_HOST"
DATA_VARIABLE = "UNDERWAY_DATA"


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
    set_aside: str
    """POSIX shell, run in `data_path` beside a closed engine. It keeps what only that engine has.

    Each copy is a new folder whose name starts with `set-aside`. No script removes an earlier one.
    """
    erase: str
    """POSIX shell, run in `data_path` with the engine stopped. It removes the data, but keeps a copy."""


@dataclass(frozen=True)
class OwnLaunch:
    """What is added to a user's own pod templates. Such an engine's sessions are `Steward`s.

    Whoever runs it also sets `HOST_VARIABLE` to the address to listen on, and `DATA_VARIABLE` to its folder.
    """

    environment: Mapping[str, str]
    secrets: Mapping[str, str]
    """Further variables, each with its key in the credentials."""


@dataclass(frozen=True)
class Access:
    """The ways to one engine."""

    engine: str
    host: str
    credentials: Credentials = field(repr=False)
    settings: EngineSettings
    shell: Callable[[str], Awaitable[str]]
    """Runs a script in its container and returns the output. It is slow, and needs the API server."""


@dataclass(frozen=True)
class Login:
    """What an application connects with."""

    username: str
    password: str = field(repr=False)
    database: str
    scheme: str = ""
    """Of its URIs, if its protocol has one."""


class Session(Protocol):
    """With one engine. No call reaches a later incarnation, or takes effect after a later session began."""

    async def state(self) -> EngineState: ...

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        """Stopping part-way never leaves the engine taking writes that neither posture would take.

        `awaited` are the engines that follow nobody now, and may come to follow this one.
        """

    async def prepare(self) -> None:
        """Do now what would lengthen a switchover's pause. `Unavailable` means that it needs longer."""

    async def configure(self, settings: EngineSettings) -> None:
        """Apply what `launch` leaves out, since it needs no restart. If `Refused`, nothing has changed."""

    async def keep_login(self, login: Login) -> None:
        """From now on, keep the applications' login at this one, and report an obstacle while it fails."""

    async def stamp(self, stamp: Stamp) -> EngineState: ...

    async def vitals(self) -> Vitals: ...

    async def broken(self) -> None:
        """Return as soon as the engine's process has ended. It may run beside any other call."""

    async def close(self) -> None: ...


@runtime_checkable
class Steward(Session, Protocol):
    """A session with an engine that has no process 1 of ours, and so does that one's chores itself."""

    async def stop(self) -> None:
        """Return once all is on its volume. Its process then ends."""

    async def set_aside(self) -> None:
        """A closed engine keeps a copy of its data."""

    async def erase(self) -> None:
        """A closed engine becomes blank."""

    async def position_at(self, host: str) -> int:
        """Of the engine's companion there. It may run beside any other call."""


class Driver(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    def port(self, settings: EngineSettings) -> int: ...

    def self_fence_s(self, settings: EngineSettings) -> float:
        """How long a guarded engine may go on acknowledging writes after its follower has left."""

    @property
    def setting_pattern(self) -> str:
        """What the name of a setting looks like."""

    @property
    def reserved_settings(self) -> frozenset[str]:
        """The settings that users may not give, because fencing or persistence rests on them."""

    @property
    def image_pattern(self) -> str:
        """What an image's reference must have in it."""

    @property
    def follows_earlier_formats(self) -> bool:
        """Whether an engine can copy from one of an earlier data format. None can from a later."""

    @property
    def tls_start(self) -> TlsStart: ...

    def data_format(self, image: str) -> int | None:
        """How that image stores and sends its data, where its tag tells."""

    def reads(self, own: int, other: int) -> bool:
        """Whether an engine of the format `own` can take data of the format `other`."""

    def new_credentials(self) -> Credentials: ...

    def login(self, credentials: Credentials) -> Login: ...

    def launch(self, engine: str, settings: EngineSettings) -> Launch | OwnLaunch: ...

    async def connect(self, access: Access) -> Session:
        """Connect to that engine and no other, and end every earlier session of an operator in it."""


Drivers = Mapping[str, Driver]


def client_tls(driver: Driver, settings: SubdomainSettings) -> ClientTls:
    return driver.tls_start if settings.client_tls else ""


def applies_live(driver: Driver, engine: str, old: EngineSettings, new: EngineSettings) -> bool:
    """A change of `config` needs no restart if the driver leaves it out of its launch, for `configure`."""
    # The storage class matters only to a volume that is yet to be made.
    old = replace(old, storage=replace(old.storage, class_name=new.storage.class_name))
    return old.changed(new) in ([], ["config"]) and driver.launch(engine, old) == driver.launch(engine, new)

"""This module defines what Underway needs to know about one kind of engine."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

from msgspec.structs import replace

from underway.api import EngineSettings, SubdomainSettings, constraint_problems, custom_problems, pod_problems
from underway.core import Refused
from underway.drivers.accounts import Accounts
from underway.drivers.capabilities import Capabilities, Trust
from underway.drivers.state import EngineState, Posture, Stamp, Vitals
from underway.drivers.users import declaration_problems

Credentials = Mapping[str, str]
TlsStart = Literal["direct", "postgres"]
"""Clients begin TLS either with their first byte, or by PostgreSQL's SSLRequest."""
ClientTls = Literal["", TlsStart]
"""The routers require this TLS of a sub-domain's clients. An empty string means no TLS."""

STATE_PATH = "/dev/shm/underway"
"""Every container may write to this path. An emptyDir would make a plain `kubectl drain` refuse the pod."""

TLS_PATH = "/etc/underway/tls"
"""A stock engine with `internal_tls` finds tls.crt, tls.key and ca.crt here."""
HOST_VARIABLE = "UNDERWAY_HOST"
DATA_VARIABLE = "UNDERWAY_DATA"

_LIVE_SETTINGS = frozenset(("config", "databases", "users", "allow_from", "storage"))
_NO_SUCH_SETTING = ": the engine has no such setting"
_Settings = TypeVar("_Settings", bound=EngineSettings)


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
    """The image has this user. A volume keeps the user that it was made with."""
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
    tls_port: int = 0
    """With a certificate, the engine takes TLS on this port of its pod."""
    unlock: str = ""
    """This POSIX shell script makes the next start take the pod's passwords, if the data has others."""
    user_name: str = ""
    """If the engine needs a name for its user, the pod's user gets this one, whatever its id."""
    live_config: frozenset[str] = frozenset()
    """These keys of `config` are in the launch only for a new process. `configure` applies them too."""
    lasting_config: frozenset[str] = frozenset()
    """If one of these live keys is removed, its value stays in force until the engine gets a new pod."""


@dataclass(frozen=True)
class OwnLaunch:
    """This is what is added to a user's own pod templates. Such an engine has `SelfManagedSession`s.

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
    trust: Trust | None = None
    """An engine that has a certificate is reached only by TLS."""
    accounts: Accounts | None = None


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
        """Apply the settings that need no restart: those that `launch` leaves out, or calls live.

        After `Refused`, nothing has changed.
        """

    async def keep_accounts(self, accounts: Accounts) -> None:
        """From now on, accept just these logins. Report an obstacle while the applications' one fails."""

    async def reload_certificate(self) -> None:
        """Show new clients the certificate that is mounted now. No connection is closed."""

    async def redial(self) -> None:
        """Have a standby connect to its source anew, and go on from where it is."""

    async def close_idle(self, hosts: Sequence[str]) -> int:
        """Close the clients from these IPs that have nothing under way. Return how many others there are."""

    async def stamp(self, stamp: Stamp) -> EngineState: ...

    async def vitals(self) -> Vitals: ...

    async def broken(self) -> None:
        """Return as soon as the engine's process has ended. This call may run beside any other."""

    async def close(self) -> None: ...


@runtime_checkable
class SelfManagedSession(Session, Protocol):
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
    def own_variables(self) -> frozenset[str]:
        """The launch sets these environment variables, so a user's `pod` may not."""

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

    @property
    def username(self) -> str:
        """This is the applications' user."""

    def new_credentials(self) -> Credentials: ...

    def login(self, credentials: Credentials) -> Login: ...

    def launch(self, engine: str, settings: EngineSettings) -> Launch | OwnLaunch: ...

    async def connect(self, access: Access) -> Session:
        """Connect to that engine and no other, and end every earlier session of an operator in it."""


Drivers = Mapping[str, Driver]


def client_tls(driver: Driver, settings: SubdomainSettings) -> ClientTls:
    return driver.tls_start if settings.client_tls else ""


def config_problems(driver: Driver, config: Mapping[str, str]) -> Iterator[str]:
    """Yield the problems with a user's settings for an engine. Each starts with the setting's path."""
    for key in config:
        if not driver.reserved_settings.isdisjoint((key, key.lower())):
            yield f"config.{key}: Underway sets this itself, because fencing or persistence rests on it"
        elif not re.fullmatch(driver.setting_pattern, key):
            yield f"config: {key!r} is not the name of a setting; it must match {driver.setting_pattern}"


def entry_problems(driver: Driver, entry: Mapping[str, Any]) -> Iterator[str]:
    """Yield the faults that no schema sees in a sub-domain's settings. Each starts with its path."""
    yield from config_problems(driver, entry.get("config") or {})
    if entry.get("durability") == "async" and not driver.capabilities.barrier:
        yield "durability: async is only for Valkey; use available or strict"
    if (entry.get("pool") or {}).get("enabled") and not driver.capabilities.pooled_connections:
        yield "pool.enabled: a pool is only for PostgreSQL"
    yield from custom_problems(entry)
    yield from constraint_problems(entry)
    yield from pod_problems(entry, driver.own_variables)
    yield from declaration_problems(driver.capabilities, entry)


def applies_live(driver: Driver, engine: str, old: EngineSettings, new: EngineSettings) -> bool:
    """Tell whether `new` needs no restart: it changes neither the launch nor the rest of the pod."""
    same_pod = _LIVE_SETTINGS.issuperset(old.changed(new))
    return same_pod and driver.launch(engine, old) == driver.launch(engine, new)


def without_live_config(driver: Driver, engine: str, settings: _Settings) -> _Settings:
    """Return the settings less the keys that are in the launch, but whose change needs no new pod."""
    launch = driver.launch(engine, settings)
    live = launch.live_config if isinstance(launch, Launch) else frozenset()
    return replace(settings, config={key: value for key, value in settings.config.items() if key not in live})


def no_such_settings(keys: Iterable[str]) -> Refused:
    return Refused(", ".join(f"config.{key}" for key in sorted(keys)) + _NO_SUCH_SETTING)


def unknown_settings(refusal: str) -> set[str]:
    """Return the keys that `no_such_settings` has named, or none if this is another refusal."""
    named = refusal.removesuffix(_NO_SUCH_SETTING).split(", ") if refusal.endswith(_NO_SUCH_SETTING) else ()
    return {each.removeprefix("config.") for each in named}

"""The rest of Underway learns from here what it can do with a kind of engine, and how to speak of it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from underway.api import EngineSettings, UserAccess
from underway.drivers.capabilities.drill import Connection
from underway.drivers.capabilities.store import Store
from underway.drivers.capabilities.trust import Trust


@dataclass(frozen=True)
class Endpoint:
    """An endpoint is where an application reaches an engine or a router."""

    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str
    tls: bool = False
    """A drill does not verify the certificate, which would not name the IP address that it dials."""
    trust: Trust | None = None
    """A loader uses TLS if it has this."""


class Client(NamedTuple):
    """This says how to run the engine's own command-line client in the engine's image."""

    command: tuple[str, ...]
    environment: Mapping[str, str]
    password_variable: str


@dataclass(frozen=True, kw_only=True)
class UserRules:
    """These rules say which users and databases a kind of engine can have."""

    accesses: tuple[UserAccess, ...]
    name_problem: Callable[[str], str | None]
    """This says why a declared user may not have that name."""
    administrator: tuple[str, str]
    """This is the login that may do everything, and the key of its password in the credentials."""
    client: Callable[[Endpoint, str | None], Client]
    """Its second argument is the file of the authority to verify by, if there is one."""
    alternate_suffix: str = ""
    """If a login has only one password, a rotation alternates it with the login that has this suffix."""
    database: str = ""
    """This database is there without being declared."""
    database_problem: Callable[[str], str | None] | None = None
    """This says why a database may not have that name. Without it, there are no databases to declare."""

    def logins(self, user: str) -> set[str]:
        return {user, user + self.alternate_suffix}


class LossWording(NamedTuple):
    """Status puts these parts into its sentence on what would be lost if the active died."""

    kept: str
    in_sync: str
    behind: str
    restart: str


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """A new capability, such as backups or a source to start from, is one more optional field."""

    starter: Path
    """`underway init` prints this values file."""
    losses: LossWording
    users: UserRules | None = None
    """Without these, it has one login, whose password changes only by a restart."""
    barrier: bool = False
    """The routers' relay speaks its protocol, and holds each reply until the partner has what that shows."""
    pooled_connections: Callable[[EngineSettings], float] | None = None
    """The routers' pool speaks its protocol. This says how many connections each database can be given."""
    protective_config: frozenset[str] = frozenset()
    """These keys of `config` keep data safe, so `install` drops one only with --prune."""
    tls_scheme_suffix: str = "s"
    """A URI's scheme ends with this where clients must use TLS."""
    sslmode: str = ""
    """Clients that must use TLS are given this `sslmode`, if their protocol has such a parameter."""
    loader: Callable[[Endpoint, int], AbstractContextManager[Store]] | None = None
    """This logs in to load datasets. Its second argument is how many seconds to wait for each answer."""
    drill: Callable[[Endpoint, str, float], Connection] | None = None
    """This logs in, given the drill's id and a timeout in seconds. It returns after a first reply."""
    demo_images: tuple[str, str] | None = None
    """The demo upgrades from the first image to the second. The lab must have both."""

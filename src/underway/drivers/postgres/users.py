"""This module says which users and databases PostgreSQL can have, and which roles carry their rights."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Literal

from underway.api import MAX_NAME_BYTES, EngineSettings, User
from underway.drivers.accounts import Accounts
from underway.drivers.capabilities import Client, Endpoint, UserRules

APPLICATION_USER = DATABASE = "app"
OPERATOR_USER = "operator"
REPLICATION_USER = "replicator"
ALTERNATE = "_alt"
_PREFIX = "underway_"
_TAKEN = APPLICATION_USER, APPLICATION_USER + ALTERNATE, OPERATOR_USER, REPLICATION_USER, "public", "none"


def _text_problem(name: str, most_bytes: int) -> str | None:
    if len(name.encode()) > most_bytes:
        return f"is over {most_bytes} bytes long"
    return "begins with a slash, which pg_hba.conf takes for a pattern" if name.startswith("/") else None


def _name_problem(name: str) -> str | None:
    if name in _TAKEN or name.startswith((_PREFIX, "pg_")):
        return "is a name that PostgreSQL or Underway uses itself"
    return _text_problem(name, MAX_NAME_BYTES - len(ALTERNATE))


def _database_problem(name: str) -> str | None:
    if name in ("postgres", "template0", "template1"):
        return "is PostgreSQL's own"
    # libpq would read such a name as a whole connection string.
    if "=" in name or name.startswith(("postgresql://", "postgres://")):
        return "looks like a connection string, so that psql and pg_dump could not open it"
    return _text_problem(name, MAX_NAME_BYTES)


def _client(endpoint: Endpoint, authority: str | None) -> Client:
    environment = {"PGHOST": endpoint.host, "PGUSER": endpoint.username, "PGDATABASE": endpoint.database}
    if endpoint.tls and authority:
        environment |= {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": authority}
    elif endpoint.tls:
        # The router shows the user's certificate, and the engine would bind the login to another.
        environment |= {"PGSSLMODE": "require", "PGCHANNELBINDING": "disable"}
    return Client(("psql",), environment, "PGPASSWORD")


RULES = UserRules(
    accesses=("read", "write", "owner", "monitor", "replication"),
    name_problem=_name_problem,
    administrator=(OPERATOR_USER, "operator-password"),
    client=_client,
    alternate_suffix=ALTERNATE,
    database=DATABASE,
    database_problem=_database_problem,
)


def group(right: Literal["owner", "read", "write"], database: str) -> str:
    """Return the role that has a right in one database. Users have the right by being its members."""
    name = f"{_PREFIX}{right}_{database}"
    if len(name.encode()) <= MAX_NAME_BYTES:
        return name
    return f"{name.encode()[:54].decode(errors='ignore')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def databases_of(settings: EngineSettings, user: User | None = None) -> Sequence[str]:
    declared = dict.fromkeys([DATABASE, *(each.name for each in settings.databases)])
    return [each for each in declared if not (user and user.databases) or each in user.databases]


def logins_of(user: User, accounts: Accounts | None) -> Iterator[str]:
    """Yield every role under which the user may log in."""
    yield from (user.name, user.name + ALTERNATE)
    if accounts and user.name in accounts.users:
        yield from (each.username for each in accounts.users[user.name].accepted)

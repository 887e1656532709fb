"""This module decides which roles the values and the accounts call for, and how to get there."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from psycopg import sql

from underway.api import EngineSettings, User
from underway.drivers.accounts import Accounts
from underway.drivers.postgres.passwords import verifier
from underway.drivers.postgres.users import ALTERNATE, APPLICATION_USER, databases_of, group

_COPY_SETTINGS = """
DELETE FROM pg_db_role_setting WHERE setrole = (SELECT oid FROM pg_roles WHERE rolname = {login});
INSERT INTO pg_db_role_setting SELECT setdatabase, own.oid, setconfig
FROM pg_db_role_setting JOIN pg_roles AS base ON base.oid = setrole, pg_roles AS own
WHERE base.rolname = {user} AND own.rolname = {login}
"""


class Role(NamedTuple):
    """This is a role as the server has it."""

    verifier: str | None
    connection_limit: int
    replication: bool


class Made(msgspec.Struct, frozen=True):
    """This is what Underway has made. It takes back nothing else, so that a DBA's own work stays."""

    revision: str = ""
    logins: dict[str, str] = {}
    """This maps each role that is ours to log in with to its user."""
    retired: dict[str, str] = {}
    """These roles were such logins once."""
    members: frozenset[tuple[str, str]] = frozenset()
    """Each is a role, and a member of it."""
    acting: frozenset[tuple[str, str, str]] = frozenset()
    """Each is a user, a database, and the role that the user acts as there."""


def with_accounts(settings: EngineSettings, accounts: Accounts) -> list[User]:
    users = User(name=APPLICATION_USER, access="owner"), *settings.users
    return [user for user in users if user.name in accounts.users]


def wanted(settings: EngineSettings, accounts: Accounts, owners: Mapping[str, str], before: Made) -> Made:
    """`owners` maps each database that exists to its owner."""
    logins: dict[str, str] = {}
    members, acting = set(), set()
    for user in with_accounts(settings, accounts):
        aliases = {each.username for each in accounts.users[user.name].accepted} - {user.name}
        logins |= dict.fromkeys((user.name, *aliases), user.name)
        members |= {(user.name, alias) for alias in aliases}
        if user.access == "monitor":
            members.add(("pg_monitor", user.name))
            continue
        for database in filter(owners.__contains__, databases_of(settings, user)):
            owner = owners[database]
            if user.access != "owner":
                members.add((group("write" if user.access == "write" else "read", database), user.name))
            elif _may_act_as(owner, user, database, settings):
                members.add((owner, user.name))
                acting.add((user.name, database, owner))
    retired = {name: user for name, user in (before.retired | before.logins).items() if name not in logins}
    return Made(accounts.revision, logins, retired, frozenset(members), frozenset(acting))


def _may_act_as(owner: str, user: User, database: str, settings: EngineSettings) -> bool:
    """A database that a DBA has given to someone else is not the applications', nor another user's."""
    if user.name == APPLICATION_USER:
        return owner == group("owner", database)
    return all(owner != each.name for each in settings.users)


def foreign_logins(before: Made, after: Made, present: Mapping[str, Role]) -> list[str]:
    """Return the usernames in Secrets that would take over somebody else's role.

    A declared user adopts the role of its own name, as after a restore.
    """
    return [
        login
        for login, user in after.logins.items()
        if login in present
        and (before.retired | before.logins).get(login) != user
        and login not in (user, user + ALTERNATE)
    ]


def statements(
    settings: EngineSettings, accounts: Accounts, before: Made, after: Made, present: Mapping[str, Role]
) -> Iterator[sql.Composable]:
    """Yield the statements of one transaction. Each may be repeated."""
    users = {user.name: user for user in with_accounts(settings, accounts)}
    for name in sorted({*after.logins, *(role for role, _ in after.members)} - present.keys()):
        yield _sql("CREATE ROLE {}", name)
    for role, member in sorted(before.members - after.members):
        if role in present and member in present:
            yield _sql("REVOKE {} FROM {}", role, member)
    for role, member in sorted(after.members):
        yield _sql("GRANT {} TO {}", role, member)
    for name, database, _ in sorted(before.acting - after.acting):
        if name in present:
            yield _sql("ALTER ROLE {} IN DATABASE {} RESET role", name, database)
    for name, database, owner in sorted(after.acting):
        yield _sql("ALTER ROLE {} IN DATABASE {} SET role = {}", name, database, owner)
    for login, name in after.logins.items():
        yield from _login(login, users[name], accounts, present)
    for login in sorted(before.logins.keys() - after.logins.keys()):
        if login in present:
            yield _sql("ALTER ROLE {} NOLOGIN NOREPLICATION PASSWORD NULL", login)


def _login(
    login: str, user: User, accounts: Accounts, present: Mapping[str, Role]
) -> Iterator[sql.Composable]:
    accepted = accounts.users[user.name].accepted
    password = next((each.password for each in accepted if each.username == login), None)
    stored = password and verifier(password, present[login].verifier if login in present else None)
    own = present.get(user.name, Role(None, -1, False))
    # The values say nothing of the applications' rights, so those that a DBA has given stay.
    declared = user.name != APPLICATION_USER
    replicates = user.access == "replication" if declared else own.replication
    yield sql.SQL("ALTER ROLE {} {} {} {} CONNECTION LIMIT {} VALID UNTIL 'infinity' PASSWORD {}").format(
        sql.Identifier(login),
        sql.SQL("NOSUPERUSER" if declared else ""),
        sql.SQL("LOGIN" if password else "NOLOGIN"),
        sql.SQL("REPLICATION" if replicates else "NOREPLICATION"),
        own.connection_limit or -1,
        stored,
    )
    if login != user.name:
        # What either login makes then belongs to the user's own role.
        yield sql.SQL(_COPY_SETTINGS).format(login=login, user=user.name)
        yield _sql("ALTER ROLE {} SET role = {}", login, user.name)


def _sql(text: str, *names: str) -> sql.Composed:
    return sql.SQL(text).format(*map(sql.Identifier, names))

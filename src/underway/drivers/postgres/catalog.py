"""This module keeps the active's databases, roles and rights as declared. Standbys replicate them."""

import asyncio
import contextlib
import dataclasses
import math
import time
from typing import Literal

import msgspec
from psycopg import sql

from underway.api import EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers.accounts import Accounts
from underway.drivers.postgres import roles
from underway.drivers.postgres.connection import Client, Declined
from underway.drivers.postgres.extensions import Extensions
from underway.drivers.postgres.grants import grant
from underway.drivers.postgres.passwords import OWN_ROLES, digests_script, verifier
from underway.drivers.postgres.pool_logins import keep_lookups, passwords_script
from underway.drivers.postgres.roles import Made, Role
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.users import APPLICATION_USER, DATABASE, OPERATOR_USER, databases_of, group

_LOOK_S = 2.0
_SWEEP_S = 30.0
_CREATE_S = 300.0
_EXTENSIONS_S = 1.5
# pg_dump leaves out an extension's members, and a dump must bring no other data set's stamp with it.
_OWN_TABLE = """
CREATE TABLE underway.made (made text NOT NULL);
ALTER EXTENSION plpgsql ADD SCHEMA underway;
ALTER EXTENSION plpgsql ADD TABLE underway.stamp;
ALTER EXTENSION plpgsql ADD TABLE underway.made
"""
# Any user can give itself a huge verifier or setting, which must not hold up the probes.
_FINGERPRINT = """
SELECT encode(sha256(textsend(string_agg(line, '' ORDER BY line))), 'hex') FROM (
  SELECT (rolname, rolsuper, rolcanlogin, rolreplication, rolconnlimit, rolvaliduntil,
    substr(rolpassword, 1, 200))::text FROM pg_authid
  UNION ALL SELECT (roleid, member)::text FROM pg_auth_members
  UNION ALL SELECT (setdatabase, setrole, CASE WHEN pg_column_size(setconfig) < 4096 THEN setconfig END)::text
    FROM pg_db_role_setting
  UNION ALL SELECT (datname, datdba, datallowconn, datconnlimit, datacl)::text FROM pg_database
) AS lines (line)
"""
_DATABASES = "SELECT datname, rolname, rolsuper FROM pg_database JOIN pg_roles ON pg_roles.oid = datdba"
_ROLES = "SELECT rolname, substr(rolpassword, 1, 200), rolconnlimit, rolreplication FROM pg_authid"
_END_SESSIONS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = ANY({}::name[])"
_LOCKED = "SELECT rolname FROM pg_roles WHERE rolname = ANY({}::name[]) AND NOT rolcanlogin"
# A user who alters its own role, and leaves the transaction open, would keep every password from changing.
_END_BLOCKERS = f"""{_END_SESSIONS} AND xact_start < now() - interval '1 s' AND pid IN (
  SELECT pid FROM pg_locks
  WHERE relation IN ('pg_authid'::regclass, 'pg_db_role_setting'::regclass) AND mode = 'RowExclusiveLock')
"""
_OPEN_DATABASE = f"""
DO $$ BEGIN
  IF NOT has_database_privilege('{APPLICATION_USER}', '{DATABASE}', 'CONNECT') THEN
    GRANT CONNECT ON DATABASE {DATABASE} TO {APPLICATION_USER};
  END IF;
  IF (SELECT NOT datallowconn OR datconnlimit = 0 FROM pg_database WHERE datname = '{DATABASE}') THEN
    ALTER DATABASE {DATABASE} ALLOW_CONNECTIONS true CONNECTION LIMIT -1;
  END IF;
EXCEPTION WHEN undefined_object OR invalid_catalog_name THEN
END $$
"""


class Catalog:
    """The work runs beside the probes, on separate connections, since a lock or a new database takes long."""

    def __init__(self, server: Server, settings: EngineSettings) -> None:
        self.extensions = Extensions(server)
        self.applied = ""
        """The server has this revision of the accounts."""
        self.problem = ""
        self._server = server
        self._settings = settings
        self._accounts: Accounts | None = None
        self._noted = False
        self._work: asyncio.Task[None] | None = None
        self._fingerprint = ""
        self._failures: list[str] = []
        self._look_at = self._sweep_at = 0.0

    @property
    def warnings(self) -> list[str]:
        return [*self._failures, *self.extensions.warnings]

    def want(self, settings: EngineSettings | None = None, accounts: Accounts | None = None) -> None:
        self.stop()
        self._settings, self._accounts = settings or self._settings, accounts or self._accounts
        self._noted = self._noted and accounts is None
        self.applied = self.problem = self._fingerprint = ""
        self._work, self._look_at = None, 0.0
        if settings:
            self.extensions.want(settings)

    async def advance(self, writable: bool) -> None:
        """Look at a server that has its data, and begin what is due."""
        if (accounts := self._accounts) is None or (self._work and not self._work.done()):
            return
        if writable and self.applied:
            self.extensions.create_if_due()
        now, client = time.monotonic(), self._server.client
        if now < self._look_at or (self.applied and not writable):
            return
        with contextlib.suppress(Declined):
            if not self._noted:
                await client.run_secretly(passwords_script(self._server.run, accounts))
                # A full volume must not keep a password from being mended.
                with contextlib.suppress(Declined):
                    await client.run(digests_script(accounts))
                    self._noted = True
            if not writable:
                if self._noted and (made := await _made(client)).revision == accounts.revision:
                    await _end_removed(client, made)
                    self._has(accounts)
                return
            self._look_at = now + _LOOK_S
            if await client.query(_FINGERPRINT) != [(self._fingerprint,)] or now >= self._sweep_at:
                await self._keep_own_passwords(client, accounts)
                self._work = asyncio.create_task(self._apply(self._settings, accounts))

    def stop(self) -> None:
        self.extensions.stop()
        if self._work:
            self._work.cancel()

    def _has(self, accounts: Accounts) -> None:
        self.applied = accounts.revision
        self._server.forget_removed_users()
        self._server.expect_password(accounts.own[OWN_ROLES[OPERATOR_USER]].current.password)

    async def _keep_own_passwords(self, client: Client, accounts: Accounts) -> None:
        """Use the session's own connection, since no other may get in after the restore of a dump."""
        stored: dict[str, str] = dict(
            await client.query(
                "SELECT rolname, rolpassword FROM pg_authid WHERE rolname = ANY({})", [*OWN_ROLES]
            )
        )
        for role, key in OWN_ROLES.items():
            if (wanted := verifier(accounts.own[key].current.password, stored.get(role))) != stored.get(role):
                await client.secretly("ALTER ROLE {} LOGIN PASSWORD {}", sql.Identifier(role), wanted)
        self._server.expect_password(accounts.own[OWN_ROLES[OPERATOR_USER]].current.password)

    async def _apply(self, settings: EngineSettings, accounts: Accounts) -> None:
        try:
            async with self._server.side_client() as client:
                # It is read first, so that no change that someone makes meanwhile is taken for ours.
                ((fingerprint,),) = await client.query(_FINGERPRINT)
                if fingerprint != self._fingerprint:
                    await self._keep_roles(client, settings, accounts)
                    self._fingerprint = fingerprint
        except (Unavailable, Refused) as error:
            self._fingerprint = ""
            # A server that is slow or on its way down says nothing of what is declared.
            self.problem = str(error) if isinstance(error, Declined | Refused) else self.problem
            return
        self.problem = ""
        # The quick extensions come before Ready.
        self.extensions.create_if_due()
        await self.extensions.wait(_EXTENSIONS_S)
        self._failures = await self._keep_rights(settings)
        again_s = _LOOK_S if self._failures else _SWEEP_S if settings.users else math.inf
        self._sweep_at = time.monotonic() + again_s
        if self._noted:
            self._has(accounts)

    async def _keep_roles(self, client: Client, settings: EngineSettings, accounts: Accounts) -> None:
        if await client.query("SELECT 1 WHERE to_regclass('underway.made') IS NULL"):
            await client.query(_OWN_TABLE)
        # A database that cannot be made must not hold up a password.
        failure = None
        try:
            await _keep_databases(client, settings)
        except Declined as error:
            failure = error
        owners = {name: owner for name, owner, mighty in await client.query(_DATABASES) if not mighty}
        present = {name: Role(*rest) for name, *rest in await client.query(_ROLES)}
        before = await _made(client)
        after = roles.wanted(settings, accounts, owners, before)
        before = msgspec.structs.replace(before, acting=frozenset(e for e in before.acting if e[1] in owners))
        if foreign := roles.foreign_logins(before, after, present):
            raise Refused(f"a Secret has the username {foreign[0]!r}, which is the name of another role")
        # These come first, since a standby takes the revision in `made` for a sign that it has everything.
        try:
            await keep_lookups(client, accounts)
        except Declined as error:
            failure = error
        steps = await asyncio.to_thread(list, roles.statements(settings, accounts, before, after, present))
        try:
            text = "{}; DELETE FROM underway.made; INSERT INTO underway.made VALUES ({})"
            await client.secretly(text, sql.SQL(";").join(steps), msgspec.json.encode(after).decode())
        except Declined as error:
            if "lock timeout" in str(error):
                await client.query(_END_BLOCKERS, [*after.logins, *after.retired])
            raise
        await _end_removed(client, after)
        if failure:
            raise failure

    async def _keep_rights(self, settings: EngineSettings) -> list[str]:
        """Return the failures. One database's trouble holds up no password."""
        rights: dict[str, set[Literal["read", "write"]]] = {}
        for user in settings.users:
            if user.access not in ("owner", "monitor"):
                for database in databases_of(settings, user):
                    rights.setdefault(database, set()).add("write" if user.access == "write" else "read")
        failures = []
        for database, needed in rights.items():
            try:
                async with await Client.open(
                    dataclasses.replace(self._server.target, database=database)
                ) as client:
                    for right in sorted(needed):
                        await grant(client, database, right)
            except (Unavailable, Refused) as error:
                failures.append(f"the users' rights in {database} cannot be granted: {error}")
        return failures


async def _made(client: Client) -> Made:
    if await client.query("SELECT 1 WHERE to_regclass('underway.made') IS NULL"):
        return Made()
    rows = await client.query("SELECT made FROM underway.made")
    return msgspec.json.decode(rows[0][0], type=Made) if rows else Made()


async def _end_removed(client: Client, made: Made) -> None:
    """End the sessions of users who are gone. One of an earlier password may go on."""
    if gone := [login for login, user in made.retired.items() if user not in made.logins]:
        await client.query(_END_SESSIONS, [name for (name,) in await client.query(_LOCKED, gone)])


async def _keep_databases(client: Client, settings: EngineSettings) -> None:
    """Make each declared database, with a role of its own to own it. No user may act as a superuser."""
    await client.query(_OPEN_DATABASE)
    present = {name: mighty for name, _, mighty in await client.query(_DATABASES)}
    # A database app that someone has dropped is a fault to report, and not one to paper over.
    for name in (each for each in databases_of(settings) if each != DATABASE and present.get(each, True)):
        database, owner = sql.Identifier(name), group("owner", name)
        if not await client.query("SELECT 1 FROM pg_roles WHERE rolname = {}", owner):
            await client.query("CREATE ROLE {}", sql.Identifier(owner))
        # Nobody can be connected to template0, which would make the copy fail.
        text = (
            "ALTER DATABASE {} OWNER TO {}"
            if name in present
            else "CREATE DATABASE {} OWNER {} TEMPLATE template0"
        )
        await client.query(text, database, sql.Identifier(owner), within_s=_CREATE_S)

"""This module tries the applications' login as they would, and sets it back to what the Secret says."""

import asyncio
import contextlib
import dataclasses
import logging
import time

from underway.core import Refused, Unavailable
from underway.drivers.interface import Credentials, Login
from underway.drivers.postgres.connection import Line
from underway.drivers.postgres.password_notes import update_notes
from underway.drivers.postgres.postures import APPLICATION_USER, DATABASE
from underway.drivers.postgres.server import Server
from underway.drivers.state import Obstacle

_EVERY_S = 3.0
_AGAIN_S = 0.5

_LOCKED_OUT = (
    "password authentication failed",
    "is not permitted to log in",
    "permission denied for database",
    "is not currently accepting connections",
)
_BROKEN = ("does not exist", "could not access file")
_COSTLY = "its password has too many iterations to be tried"
_AT_ITS_LIMIT = "too many connections for"
_CROWDED = (_AT_ITS_LIMIT, "remaining connection slots", "too many clients")

# The statements that follow hold a verifier, which is for no log.
_QUIETLY = """
SET log_min_error_statement = panic; SET log_min_duration_statement = -1; SET log_min_duration_sample = -1;
SET log_transaction_sample_rate = 0; SET lock_timeout = '1s'
"""
_LET_IN = f"""
ALTER ROLE {APPLICATION_USER} LOGIN PASSWORD {{}} VALID UNTIL 'infinity';
ALTER DATABASE {DATABASE} ALLOW_CONNECTIONS true;
GRANT CONNECT ON DATABASE {DATABASE} TO {APPLICATION_USER}
"""
_LIFT_LIMITS_OF_ZERO = f"""
SET lock_timeout = '1s';
DO $$ BEGIN
  IF (SELECT rolconnlimit = 0 FROM pg_roles WHERE rolname = '{APPLICATION_USER}') THEN
    ALTER ROLE {APPLICATION_USER} CONNECTION LIMIT -1;
  END IF;
  IF (SELECT datconnlimit = 0 FROM pg_database WHERE datname = '{DATABASE}') THEN
    ALTER DATABASE {DATABASE} CONNECTION LIMIT -1;
  END IF;
END $$
"""
_READ_ONLY = """
SELECT source FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only' AND setting = 'on'
"""


class LoginKeeper:
    """The login is checked beside the probes, on separate connections."""

    def __init__(self, server: Server, credentials: Credentials) -> None:
        self._server = server
        self._credentials = credentials
        self._noted: Login | None = None
        self._login: Login | None = None
        self._checking: asyncio.Task[None] | None = None
        self._due_at = 0.0
        self._suspected: Obstacle | None = None
        self.obstacle: Obstacle | None = None

    def keep(self, login: Login) -> None:
        if login != self._login:
            self.stop()
            self._login, self._due_at, self._suspected = login, 0.0, None

    def check_if_due(self, writable: bool, costly: bool) -> None:
        if self._login and time.monotonic() >= self._due_at and (not self._checking or self._checking.done()):
            self._due_at = time.monotonic() + _EVERY_S
            self._checking = asyncio.create_task(self._check(self._login, writable, costly))

    def stop(self) -> None:
        if self._checking:
            self._checking.cancel()

    async def _check(self, login: Login, writable: bool, costly: bool) -> None:
        if login != self._noted:
            with contextlib.suppress(Unavailable, Refused):
                async with self._server.side_line() as line:
                    await line.run(update_notes({**self._credentials, "password": login.password}))
                self._noted = login
        try:
            if costly:
                raise Unavailable(_COSTLY)
            found = await self._try(login)
        except (Unavailable, Refused) as error:
            cause = str(error).removeprefix("the engine does not accept connections: ")
            if writable:
                with contextlib.suppress(Unavailable, Refused):
                    await self._mend(login, cause)
            if any(words in cause for words in _CROWDED):
                limit = "CONNECTION LIMIT" if _AT_ITS_LIMIT in cause else "max_connections"
                found = Obstacle("TooManyClients", f"it has as many clients as `{limit}` allows")
            elif any(words in cause for words in (*_LOCKED_OUT, *_BROKEN)):
                found = Obstacle("LoginFails", f"it refuses the applications' login: {cause}")
            else:
                # A server that is slow or on its way down says nothing about the login.
                return
        # Report only what is found twice in a row: a mended password takes a moment to reach a standby.
        if found is None or found == self._suspected:
            self.obstacle = found
        else:
            self._due_at = time.monotonic() + _AGAIN_S
        self._suspected = found

    async def _try(self, login: Login) -> Obstacle | None:
        door = dataclasses.replace(
            self._server.door, user=login.username, password=login.password, database=login.database
        )
        async with await Line.open(door) as line:
            for (source,) in await line.query(_READ_ONLY):
                return Obstacle("ReadOnly", f"its {source} setting default_transaction_read_only is on")
        return None

    async def _mend(self, login: Login, cause: str) -> None:
        if _AT_ITS_LIMIT in cause:
            async with self._server.side_line() as line:
                await line.query(_LIFT_LIMITS_OF_ZERO)
        elif any(words in cause for words in (*_LOCKED_OUT, _COSTLY)):
            async with self._server.side_line() as line:
                await line.query(_QUIETLY)
                await line.query(_LET_IN, line.verifier(login.username, login.password))
            engine = self._server.engine
            logging.getLogger("engine-operator").info(
                "%s: set the applications' login to the Secret's: %s", engine, cause, extra={"engine": engine}
            )

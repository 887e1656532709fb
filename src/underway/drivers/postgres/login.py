"""This module tries the applications' login as they would."""

import asyncio
import dataclasses
import time

from underway.core import Refused, Unavailable
from underway.drivers.accounts import Credential
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.users import DATABASE
from underway.drivers.state import Obstacle

_EVERY_S = 3.0
_AGAIN_S = 2.5
"""By then the role has been mended, if that helps."""
_REFUSALS = (
    "password authentication failed",
    "is not permitted to log in",
    "permission denied",
    "is not currently accepting connections",
    "does not exist",
    "could not access file",
)
_AT_ITS_LIMIT = "too many connections for"
_CROWDED = (_AT_ITS_LIMIT, "remaining connection slots", "too many clients")
_READ_ONLY = """
SELECT source FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only' AND setting = 'on'
"""


class LoginCheck:
    """The login is checked beside the probes, on separate connections."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._login: Credential | None = None
        self._checking: asyncio.Task[None] | None = None
        self._due_at = 0.0
        self._suspected: Obstacle | None = None
        self.obstacle: Obstacle | None = None

    def keep(self, login: Credential) -> None:
        if login != self._login:
            self.stop()
            self._login, self._due_at, self._suspected = login, 0.0, None

    def check_if_due(self) -> None:
        if self._login and time.monotonic() >= self._due_at and (not self._checking or self._checking.done()):
            self._due_at = time.monotonic() + _EVERY_S
            self._checking = asyncio.create_task(self._check(self._login))

    def stop(self) -> None:
        if self._checking:
            self._checking.cancel()

    async def _check(self, login: Credential) -> None:
        try:
            found = await self._try(login)
        except (Unavailable, Refused) as error:
            cause = str(error).removeprefix("the engine does not accept connections: ")
            if any(words in cause for words in _CROWDED):
                limit = "CONNECTION LIMIT" if _AT_ITS_LIMIT in cause else "max_connections"
                found = Obstacle("TooManyClients", f"it has as many clients as `{limit}` allows")
            elif any(words in cause for words in _REFUSALS):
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

    async def _try(self, login: Credential) -> Obstacle | None:
        target = dataclasses.replace(
            self._server.target,
            user=login.username,
            password=login.password,
            database=DATABASE,
            other_passwords=(),
        )
        async with await Client.open(target) as client:
            for (source,) in await client.query(_READ_ONLY):
                return Obstacle("ReadOnly", f"its {source} setting default_transaction_read_only is on")
        return None

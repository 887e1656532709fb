"""This module creates the declared extensions. Most need a superuser, which the applications must not be."""

import asyncio
import dataclasses
import time

from psycopg import sql

from underway.api import EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.server import Server

_AGAIN_S = 5.0
_CREATE_S = 300.0
_AVAILABLE = "SELECT name FROM pg_available_extensions"
_PRESENT = "SELECT 1 FROM pg_extension WHERE extname = {}"
# The operator's sessions look only in pg_catalog, where no extension belongs.
_CREATE = """
SET LOCAL search_path = public; SET LOCAL lock_timeout = '2s'; CREATE EXTENSION IF NOT EXISTS {} CASCADE
"""


class Extensions:
    """They are created beside the probes, on a separate connection, since some take long."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._missing: list[tuple[str, str]] = []
        self._creating: asyncio.Task[None] | None = None
        self._due_at = 0.0
        self.warnings: list[str] = []

    async def require_available(self, settings: EngineSettings) -> None:
        """Raise `Refused` if the image lacks one. A standby finds that out before the active is touched."""
        if wanted := _declared(settings):
            available = {name for (name,) in await self._server.client.query(_AVAILABLE)}
            for database, name in (each for each in wanted if each[1] not in available):
                index = [each.name for each in settings.databases].index(database)
                raise Refused(f"databases[{index}].extensions: {settings.image} has no extension {name}")

    def want(self, settings: EngineSettings) -> None:
        self.stop()
        self._missing, self._creating, self._due_at, self.warnings = _declared(settings), None, 0.0, []

    def create_if_due(self) -> None:
        """Begin to create those that are missing. Only an engine that takes writes can."""
        if (
            self._missing
            and time.monotonic() >= self._due_at
            and (not self._creating or self._creating.done())
        ):
            self._due_at = time.monotonic() + _AGAIN_S
            self._creating = asyncio.create_task(self._create())

    async def wait(self, within_s: float) -> None:
        if self._creating:
            await asyncio.wait([self._creating], timeout=within_s)

    def stop(self) -> None:
        if self._creating:
            self._creating.cancel()

    async def _create(self) -> None:
        failures = {}
        for database, name in self._missing:
            try:
                async with await Client.open(
                    dataclasses.replace(self._server.target, database=database)
                ) as client:
                    if not await client.query(_PRESENT, name):
                        await client.query(_CREATE, sql.Identifier(name), within_s=_CREATE_S)
            except (Unavailable, Refused) as error:
                failures[database, name] = f"the extension {name} cannot be created in {database}: {error}"
        self._missing, self.warnings = list(failures), list(failures.values())


def _declared(settings: EngineSettings) -> list[tuple[str, str]]:
    return [(database.name, name) for database in settings.databases for name in database.extensions]

"""This module keeps a logical replication client from confirming commits in the partner's place.

PostgreSQL knows a synchronous standby only by its `application_name`, which any client may choose.
"""

import asyncio
import dataclasses
import logging
import time

from underway.core import Refused, Unavailable
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.users import REPLICATION_USER

_EVERY_S = 1.0
_AGAIN_S = 5.0
_WARN_FOR_S = 60.0

_DATABASES = """
SELECT oid, datname, dathasloginevt,
  EXISTS (SELECT FROM pg_authid WHERE rolreplication AND NOT rolsuper AND rolname <> {})
FROM pg_database WHERE datallowconn AND datconnlimit <> -2
"""
_DROP = """
SET lock_timeout = '1s';
DO $$ BEGIN
  IF EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'underway_reserved_names') THEN
    ALTER EXTENSION plpgsql DROP EVENT TRIGGER underway_reserved_names;
    DROP EVENT TRIGGER underway_reserved_names;
  END IF;
END $$;
DROP FUNCTION IF EXISTS pg_catalog.underway_reserved_names()
"""
# PostgreSQL would clear the flag only at the next login, and until then a standby would refuse every login.
_REMOVE = f"""{_DROP};
UPDATE pg_database SET dathasloginevt = false
WHERE datname = current_database() AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtevent = 'login')
"""
# A standby connects to no database, so the trigger never sees one. Engines' names differ only in their
# numbers. pg_dump leaves out what is in pg_catalog or belongs to an extension.
_INSTALL = f"""{_DROP};
CREATE FUNCTION pg_catalog.underway_reserved_names() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$ BEGIN
  IF rtrim(lower(current_setting('application_name') COLLATE "C"), '0123456789')
    = rtrim(current_setting('cluster_name'), '0123456789')
  THEN
    IF NOT EXISTS (SELECT FROM pg_stat_get_activity(pg_backend_pid()) WHERE backend_type = 'client backend')
    THEN
      RAISE 'this application_name is reserved for a standby; choose another' USING ERRCODE = 'reserved_name';
    END IF;
  END IF;
END $$;
CREATE EVENT TRIGGER underway_reserved_names ON login EXECUTE FUNCTION pg_catalog.underway_reserved_names();
ALTER EVENT TRIGGER underway_reserved_names ENABLE ALWAYS;
ALTER EXTENSION plpgsql ADD EVENT TRIGGER underway_reserved_names
"""


class Impostors:
    """A login trigger refuses them, and a probe ends one that has got past it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._ended_at: float | None = None
        self._due_at = 0.0
        self._changing: asyncio.Task[None] | None = None
        self._installed: dict[int, bool] = {}
        self._failures: list[str] = []

    @property
    def warnings(self) -> list[str]:
        recent = self._ended_at is not None and time.monotonic() - self._ended_at < _WARN_FOR_S
        ended = (
            "a replication client took a standby's application_name, and was disconnected; its log says who"
        )
        return [*self._failures, ended] if recent else self._failures

    async def end(self, reading: Reading) -> None:
        if not reading.impostors:
            return
        self._ended_at, engine = time.monotonic(), reading.engine
        for user, _ in await self._server.client.query(
            "SELECT usename, pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = ANY({}::int[])",
            reading.impostors,
        ):
            logging.getLogger("engine-operator").warning(
                "%s: disconnected %r, which took a standby's name", engine, user, extra={"engine": engine}
            )

    async def refuse_if_due(self) -> None:
        """Have the trigger in every database, but only while a role needs it, since it slows each login."""
        if time.monotonic() < self._due_at or (self._changing and not self._changing.done()):
            return
        self._due_at = time.monotonic() + _EVERY_S
        changes = [
            (oid, name, wanted)
            for oid, name, triggers, wanted in await self._server.client.query(_DATABASES, REPLICATION_USER)
            if (self._installed.get(oid) != wanted if triggers else wanted)
        ]
        if changes:
            self._changing = asyncio.create_task(self._change(changes))
        else:
            self._failures = []

    def stop(self) -> None:
        if self._changing:
            self._changing.cancel()

    async def _change(self, changes: list[tuple[int, str, bool]]) -> None:
        failures = []
        for oid, name, wanted in changes:
            target = dataclasses.replace(self._server.target, database=name)
            try:
                async with await Client.open(target, replication=True) as client:
                    await client.query(_INSTALL if wanted else _REMOVE)
                self._installed[oid] = wanted
            except (Unavailable, Refused) as error:
                self._due_at = time.monotonic() + _AGAIN_S
                failures.append(f"the trigger underway_reserved_names in {name!r} cannot be changed: {error}")
        self._failures = failures

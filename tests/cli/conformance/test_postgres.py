"""The suite, for the PostgreSQL driver."""

import asyncio
import contextlib
import os
import socket

import psycopg
import pytest

from tests.cli.conformance.container_rig import ContainerRig
from tests.drivers.container import HOST
from tests.drivers.postgres_support import Pod, settings
from underway.cli.conformance import run_suite
from underway.core import Unavailable

pytestmark = pytest.mark.programs


class Client:
    """A key is a table, so that nothing has to be set up."""

    def __init__(self, connection):
        self._connection = connection

    @classmethod
    async def of(cls, pod):
        login = {"user": "app", "password": pod.credentials["password"], "dbname": "app"}
        try:
            return cls(
                await psycopg.AsyncConnection.connect(host=HOST, port=pod.port, autocommit=True, **login)
            )
        except psycopg.Error as error:
            raise Unavailable(str(error)) from error

    async def write(self, key):
        try:
            guard = await self._ask(f'CREATE TABLE "{key}" (); SHOW synchronous_standby_names')
        except Unavailable:
            return "failed"
        return "confirmed" if guard else "acknowledged"

    async def has(self, key):
        return await self._ask(f"""SELECT to_regclass('"{key}"') IS NOT NULL""")

    async def close(self):
        await self._connection.close()

    async def _ask(self, query):
        work = asyncio.create_task(self._connection.execute(query))
        try:
            # A cancelled psycopg would cancel the wait for the standby, and the commit would return.
            cursor = await asyncio.shield(work)
            while cursor.nextset():
                pass
            return (await cursor.fetchone())[0]
        except psycopg.Error as error:
            raise Unavailable(str(error)) from error
        finally:
            if not work.done():
                with (
                    contextlib.suppress(OSError),
                    socket.socket(fileno=os.dup(self._connection.fileno())) as same,
                ):
                    same.shutdown(socket.SHUT_RDWR)
                await asyncio.gather(work, return_exceptions=True)


@pytest.mark.timeout(400)
async def test_postgres_keeps_every_rule(tmp_path):
    folders = (tmp_path / str(number) for number in range(100))
    rig = ContainerRig(lambda name: Pod(next(folders), name, settings()), Client.of)
    assert [str(verdict) for verdict in await run_suite(rig, on_verdict=print) if verdict.breach] == []

"""This module wraps one of the operator's connections to PostgreSQL. Every call on it has a time limit."""

import asyncio
import base64
import contextlib
import os
import socket
from dataclasses import dataclass, field
from typing import Any, Self

import psycopg
from psycopg import sql

from underway.core import Refused, Unavailable
from underway.drivers.postgres.postures import OPERATOR_USER

Rows = list[tuple[Any, ...]]

_ANSWER_S = 2.0
"""A busy server gets longer than Valkey, because a failover follows at once, with no fence to wait out."""
# Users' settings must neither end the operator's sessions nor make them wait for a standby.
_OPTIONS = (
    "-c synchronous_commit=local -c statement_timeout=0 -c lock_timeout=0 -c transaction_timeout=0"
    " -c idle_session_timeout=0 -c default_transaction_read_only=off -c log_statement=none"
    " -c default_transaction_isolation=read\\ committed -c search_path=pg_catalog -c jit=off"
    " -c standard_conforming_strings=on -c client_encoding=UTF8 -c exit_on_error=off"
)
_BETWEEN_RUNS = ("Connection refused", "the database system is", "closed the connection", "reset by peer")


class NotAccepting(Unavailable):
    """The server's machine answers, but the server is stopped, stopping or starting."""


class Declined(Unavailable):
    """The server is there, and has answered with an error."""


@dataclass(frozen=True)
class Door:
    host: str
    port: int
    password: str = field(repr=False)
    user: str = OPERATOR_USER
    database: str = "postgres"


class Line:
    def __init__(self, connection: psycopg.AsyncConnection[tuple[Any, ...]]) -> None:
        self._connection = connection
        self.pid = connection.info.backend_pid

    @classmethod
    async def open(cls, door: Door, replication: bool = False) -> Self:
        """Connect. A replication connection can tell its timeline, and gets in when the server is full."""
        try:
            async with asyncio.timeout(_ANSWER_S):
                connection = await psycopg.AsyncConnection.connect(
                    hostaddr=door.host,
                    port=door.port,
                    user=door.user,
                    password=door.password,
                    dbname=door.database,
                    application_name="underway",
                    replication="database" if replication else "off",
                    options=_OPTIONS if door.user == OPERATOR_USER else "",
                    sslmode="disable",
                    gssencmode="disable",
                    autocommit=True,
                    prepare_threshold=None,
                )
        except (psycopg.Error, TimeoutError) as error:
            why = f"the engine does not accept connections: {_cause(error)}"
            if "authentication failed" in why:
                raise Refused(why) from error
            raise (NotAccepting if any(each in why for each in _BETWEEN_RUNS) else Unavailable)(
                why
            ) from error
        return cls(connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def query(self, text: str, *values: object, within_s: float = _ANSWER_S) -> Rows:
        """Return the last statement's rows. Each `{}` in `text` becomes the literal of a value."""
        statement = sql.SQL(text).format(*map(sql.Literal, values))
        # The task is never cancelled, for psycopg would then wait for a server that may be frozen.
        work = asyncio.create_task(self._execute(statement))
        try:
            await asyncio.wait([work], timeout=within_s)
        finally:
            if overdue := not work.done():
                self._sever()
                await asyncio.gather(work, return_exceptions=True)
                await self.close()
        if overdue:
            raise Unavailable("the engine does not answer: timed out")
        try:
            return work.result()
        except psycopg.Error as error:
            if error.diag.severity_nonlocalized == "ERROR":
                raise Declined(f"the engine answered: {_cause(error)}") from error
            raise Unavailable(f"the engine does not answer: {_cause(error)}") from error

    async def run(self, script: str) -> None:
        """Have the server run a script in its data folder, which is far quicker than an exec."""
        await self.query(
            "COPY (SELECT {}) TO PROGRAM 'base64 -d | sh -e'", base64.b64encode(script.encode()).decode()
        )

    async def run_openly(self, script: str) -> None:
        """Do as `run` does, with two processes fewer.

        The script shows in the process list, so it may hold no secret.
        """
        await self.query("COPY (SELECT WHERE false) TO PROGRAM {}", f"set -e\n{script}")

    def verifier(self, user: str, password: str) -> str:
        """Return what the server stores of a password, so that the password itself need not be sent."""
        return self._connection.pgconn.encrypt_password(
            password.encode(), user.encode(), b"scram-sha-256"
        ).decode()

    async def ended(self) -> None:
        """Wait on an idle connection until the server speaks, which it does only to say that it is going."""
        loop, spoken, descriptor = asyncio.get_running_loop(), asyncio.Event(), self._connection.fileno()
        loop.add_reader(descriptor, spoken.set)
        try:
            await spoken.wait()
        finally:
            loop.remove_reader(descriptor)

    async def close(self) -> None:
        await self._connection.close()

    async def _execute(self, statement: sql.Composed) -> Rows:
        cursor = await self._connection.execute(statement)
        while cursor.nextset():
            pass
        return await cursor.fetchall() if cursor.description else []

    def _sever(self) -> None:
        with (
            contextlib.suppress(OSError, psycopg.Error),
            socket.socket(fileno=os.dup(self._connection.fileno())) as same,
        ):
            same.shutdown(socket.SHUT_RDWR)


def _cause(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return first_line.rpartition("failed: ")[2].removeprefix("FATAL:").strip() or "timed out"

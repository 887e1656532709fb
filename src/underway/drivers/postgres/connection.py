"""This module wraps one of the operator's connections to PostgreSQL. Every call on it has a time limit."""

import asyncio
import base64
import contextlib
import os
import socket
from dataclasses import dataclass, field, replace
from typing import Any, Self

import psycopg
from psycopg import sql
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import make_conninfo

from underway.core import Refused, Unavailable
from underway.drivers.capabilities import Trust
from underway.drivers.postgres.users import OPERATOR_USER

Rows = list[tuple[Any, ...]]

_ANSWER_S = 2.0
"""A busy server gets longer than Valkey, because a failover follows at once, with no fence to wait out."""
_KNOCK_S = 0.5
# Users' settings must neither end the operator's sessions nor make them wait for a standby.
_OPTIONS = (
    "-c synchronous_commit=local -c statement_timeout=0 -c lock_timeout=0 -c transaction_timeout=0"
    " -c idle_session_timeout=0 -c default_transaction_read_only=off -c log_statement=none"
    " -c default_transaction_isolation=read\\ committed -c search_path=pg_catalog -c jit=off"
    " -c standard_conforming_strings=on -c client_encoding=UTF8 -c exit_on_error=off"
    " -c role=none -c local_preload_libraries= -c idle_in_transaction_session_timeout=0"
)
_UNLOGGED = """
SET log_min_error_statement = panic; SET log_min_duration_statement = -1; SET log_min_duration_sample = -1;
SET log_transaction_sample_rate = 0; SET lock_timeout = '1s'
"""
_RUN = "COPY (SELECT {}) TO PROGRAM 'base64 -d | sh -e'"
_BETWEEN_RUNS = (
    "Connection refused",
    "the database system is",
    "closed the connection",
    "reset by peer",
    "EOF detected",
    "unexpected eof",
)
_CANNOT_CONNECT_NOW = b"C57P03\0"


class NotAccepting(Unavailable):
    """The server's machine answers, but the server is stopped, stopping or starting."""


class Declined(Unavailable):
    """The server is there, and has answered with an error."""


@dataclass(frozen=True)
class Target:
    """A target is a server, and the login to use there."""

    host: str
    port: int
    password: str = field(repr=False)
    user: str = OPERATOR_USER
    database: str = "postgres"
    trust: Trust | None = None
    other_passwords: tuple[str, ...] = field(default=(), repr=False)
    """The server may have one of these instead, while the password is being rotated."""

    @property
    def encryption(self) -> dict[str, str]:
        if self.trust is None:
            return {"sslmode": "disable"}
        # With the login bound to the channel, only a server that knows the password gets through. That holds
        # under an expired certificate too, which only the agent can have replaced.
        if self.user == OPERATOR_USER:
            return {"sslmode": "require", "channel_binding": "require", "sslnegotiation": "direct"}
        return {"sslmode": "verify-full", "host": self.trust.name, "sslrootcert": self.trust.file}


class _AnyText(Loader):
    """A name that was given in a database of another encoding is not UTF-8, and must not stop the probes."""

    def load(self, data: Buffer) -> str:
        return bytes(data).decode(errors="replace")


class Client:
    def __init__(self, connection: psycopg.AsyncConnection[tuple[Any, ...]]) -> None:
        self._connection = connection
        self.pid = connection.info.backend_pid
        self._prepared: set[str] = set()
        for type_ in "text", "name":
            connection.adapters.register_loader(type_, _AnyText)

    @classmethod
    async def open(cls, target: Target, replication: bool = False) -> Self:
        """Connect. A replication connection can tell its timeline, and gets in when the server is full."""
        try:
            async with asyncio.timeout(_ANSWER_S):
                connection = await psycopg.AsyncConnection.connect(
                    hostaddr=target.host,
                    port=target.port,
                    user=target.user,
                    password=target.password,
                    dbname=target.database,
                    application_name="underway",
                    replication="database" if replication else "off",
                    options=_OPTIONS if target.user == OPERATOR_USER else "",
                    gssencmode="disable",
                    autocommit=True,
                    prepare_threshold=None,
                    conninfo=make_conninfo("", **target.encryption),
                )
        except (psycopg.Error, TimeoutError) as error:
            why = f"the engine does not accept connections: {_cause(error)}"
            if "authentication failed" in why:
                if target.other_passwords:
                    first, *rest = target.other_passwords
                    return await cls.open(
                        replace(target, password=first, other_passwords=tuple(rest)), replication
                    )
                raise Refused(why) from error
            failure = NotAccepting if any(each in why for each in _BETWEEN_RUNS) else Unavailable
            raise failure(why) from error
        return cls(connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def query(self, text: str, *values: object, within_s: float = _ANSWER_S) -> Rows:
        """Return the last statement's rows. Each `{}` in `text` becomes a value's literal, or given SQL."""
        statement = sql.SQL(text).format(*values)
        # The task is never cancelled, for psycopg would then wait for a server that may be frozen.
        work = asyncio.create_task(self._execute(statement))
        # A caller that is cancelled just as the statement fails has no use for the error.
        work.add_done_callback(lambda done: done.cancelled() or done.exception())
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

    async def prepared(self, name: str, text: str, *values: object) -> Rows:
        """Do as `query` does, but plan the statement once. The values must be the same each time."""
        if name not in self._prepared:
            await self.query(f"PREPARE {name} AS {text}", *values)
            self._prepared.add(name)
        return await self.query(f"EXECUTE {name}")

    async def run(self, script: str) -> None:
        """Have the server run a script in its data folder, which is far quicker than an exec."""
        await self.query(_RUN, base64.b64encode(script.encode()).decode())

    async def run_secretly(self, script: str) -> None:
        """Do as `run` does, for a script that holds a secret, which is for no log."""
        await self.secretly(_RUN, base64.b64encode(script.encode()).decode())

    async def run_openly(self, script: str) -> None:
        """Do as `run` does, with two processes fewer.

        The script shows in the process list, so it may hold no secret.
        """
        await self.query("COPY (SELECT WHERE false) TO PROGRAM {}", f"set -e\n{script}")

    async def secretly(self, text: str, *values: object) -> None:
        """Do as `query` does, for statements that hold a secret, which is for no log."""
        await self.query(_UNLOGGED)
        try:
            await self.query(text, *values)
        finally:
            with contextlib.suppress(Unavailable):
                await self.query("RESET ALL")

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


async def between_runs(target: Target) -> bool:
    """Tell whether the server is stopped, stopping or starting, at less cost to it than a login's handshake.

    A shutdown waits for every connection that it turns away. Any other trouble is left for a login to find.
    """
    body = b"\0\3\0\0" + f"user\0{target.user}\0database\0{target.database}\0\0".encode()
    try:
        async with asyncio.timeout(_KNOCK_S):
            reader, writer = await asyncio.open_connection(target.host, target.port)
            with contextlib.closing(writer):
                writer.write((4 + len(body)).to_bytes(4) + body)
                answer = await reader.read(256)
    except OSError as error:
        return isinstance(error, ConnectionError)
    return not answer or _CANNOT_CONNECT_NOW in answer


def _cause(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return first_line.rpartition("failed: ")[2].removeprefix("FATAL:").strip() or "timed out"

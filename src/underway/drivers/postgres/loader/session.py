"""This module connects the loader to PostgreSQL, limits every wait, and translates errors into ours."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, LiteralString

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import make_conninfo

from underway.core import Refused, Unavailable
from underway.drivers.capabilities import Endpoint

Query = LiteralString | sql.SQL | sql.Composed

_LASTING = (
    psycopg.DataError,
    psycopg.IntegrityError,
    psycopg.NotSupportedError,
    psycopg.ProgrammingError,
    errors.ProgramLimitExceeded,
)


class Session:
    def __init__(self, connection: psycopg.Connection[Any], answer_s: int) -> None:
        self._connection = connection
        self._answer_s = answer_s
        self._deadline = float("inf")
        self._ended = threading.Event()
        self.timed_out = False

    def run(self, query: Query, values: Sequence[object] | None = None, within_s: int = 0) -> list[Any]:
        with self._bounded(within_s or self._answer_s):
            cursor = self._connection.execute(query, values)
            return cursor.fetchall() if cursor.description else []

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED")
        try:
            yield
        except Exception:
            with contextlib.suppress(psycopg.Error):
                self.run("ROLLBACK")
            raise
        self.run("COMMIT")

    @contextlib.contextmanager
    def copying(self, query: Query) -> Iterator[Callable[[bytes], None]]:
        """Yield the function that sends COPY data. The time between its calls counts towards no limit."""

        def write(data: bytes) -> None:
            with self._bounded(self._answer_s):
                copy.write(data)

        with self._bounded(self._answer_s), self._connection.cursor().copy(query) as copy:
            try:
                yield write
            finally:
                self._deadline = time.monotonic() + self._answer_s

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Run a watchdog, since libpq waits for ever for a frozen server or an unconfirmed commit."""
        with socket.socket(fileno=os.dup(self._connection.fileno())) as line:
            watchdog = threading.Thread(target=self._watch, args=(line,), daemon=True)
            watchdog.start()
            try:
                yield
            finally:
                self._ended.set()
                watchdog.join()

    def _watch(self, line: socket.socket) -> None:
        while not self._ended.wait(0.25):
            if time.monotonic() > self._deadline:
                self.timed_out = True
                with contextlib.suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)
                return

    @contextlib.contextmanager
    def _bounded(self, seconds: int) -> Iterator[None]:
        self._deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._deadline = float("inf")


def _destination(endpoint: Endpoint) -> str:
    if (trust := endpoint.trust) is None:
        return make_conninfo(host=endpoint.host)
    return make_conninfo(
        hostaddr=endpoint.host, host=trust.name, sslmode="verify-full", sslrootcert=trust.file
    )


@contextlib.contextmanager
def postgres_session(endpoint: Endpoint, answer_s: int) -> Iterator[Session]:
    # The server, for its part, lets go of the locks and staged rows of a loader that has vanished.
    settings = {
        "statement_timeout": "0",
        "lock_timeout": f"{answer_s * 500}ms",
        "idle_in_transaction_session_timeout": f"{answer_s}s",
        "client_connection_check_interval": "1s",
        "tcp_keepalives_idle": "30",
        "tcp_keepalives_interval": "10",
    }
    session = None
    try:
        connection = psycopg.connect(
            _destination(endpoint),
            port=endpoint.port,
            user=endpoint.username,
            password=endpoint.password,
            dbname=endpoint.database,
            application_name="underway-loader",
            client_encoding="UTF8",
            connect_timeout=answer_s,
            options=" ".join(f"-c {name}={value}" for name, value in settings.items()),
            autocommit=True,
            prepare_threshold=None,
        )
        session = Session(connection, answer_s)
        with contextlib.closing(connection), session.watched():
            yield session
    except psycopg.Error as error:
        cause = " ".join(str(error).split())
        if isinstance(error, _LASTING):
            raise Refused(f"PostgreSQL refuses the data: {cause}") from error
        if session and session.timed_out:
            cause = "no answer in time"
        raise Unavailable(f"PostgreSQL at {endpoint.host}:{endpoint.port}: {cause}") from error

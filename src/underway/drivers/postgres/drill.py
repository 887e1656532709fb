"""On PostgreSQL the drill has a table per client, and a row per write.

This module drives libpq itself, so that every wait has a deadline and a write costs one message each way.
"""

import select
import struct
import time

from psycopg import OperationalError, pq
from psycopg.conninfo import make_conninfo
from psycopg.pq.abc import PGresult

from underway.core import Unavailable
from underway.drivers.capabilities import Closed, Endpoint, ErrorReply

_UNDEFINED_TABLE = b"42P01"
_INSUFFICIENT_PRIVILEGE = b"42501"
# A failed login has no error code in libpq, only words.
_LASTING_REFUSALS = ("password", "does not exist", "pg_hba.conf", "permission denied", "not permitted")
_ENDINGS = (
    "shutting down",
    "terminating connection",
    "closed the connection",
    "reset by peer",
    "Broken pipe",
    "closed unexpectedly",
    "EOF detected",
    "unexpected eof",
)
_LOGIN_WAITS = {pq.PollingStatus.READING: select.POLLIN, pq.PollingStatus.WRITING: select.POLLOUT}


class _NoTable(ErrorReply):
    pass


class PostgresConnection:
    def __init__(self, target: Endpoint, drill_id: str, timeout_s: float) -> None:
        self._prefix = f"underway_drill_{drill_id}"
        self._address = f"{target.host}:{target.port}"
        self._timeout_s = timeout_s
        self._warned = False
        # Left to prefer encryption, libpq would make a second attempt after a failure.
        details = make_conninfo(
            host=target.host,
            port=target.port,
            user=target.username,
            password=target.password,
            dbname=target.database,
            application_name="underway-drill",
            sslmode="require" if target.tls else "disable",
            gssencmode="disable",
        )
        self._libpq = pq.PGconn.connect_start(details.encode())
        self._libpq.notice_handler = self._notice
        try:
            self._log_in()
        except BaseException:
            self.close()
            raise

    def write(self, client: int, number: int, confirm: bool) -> bool:
        table = f"{self._prefix}_{client}"
        insert = f"INSERT INTO {table} VALUES ({number})"
        create = f"CREATE TABLE IF NOT EXISTS {table} (number integer) WITH (autovacuum_enabled = off)"
        try:
            self._call(insert if number else f"{create}; {insert}")
        except _NoTable:
            self._call(f"{create}; {insert}")
        # A commit whose wait for the standby was cancelled succeeds, with a warning.
        return not (confirm and self._warned)

    def read(self, client: int) -> bytes:
        word = "bit_or(1::bigint << (31 - number % 32))"
        try:
            rows = self._call(f"SELECT number / 32, {word} FROM {self._prefix}_{client} GROUP BY 1")
        except _NoTable:
            return b""
        words = {
            int(rows.get_value(row, 0) or 0): int(rows.get_value(row, 1) or 0) for row in range(rows.ntuples)
        }
        return b"".join(struct.pack(">I", words.get(index, 0)) for index in range(max(words, default=-1) + 1))

    def delete(self, client: int) -> None:
        self._call(f"DROP TABLE IF EXISTS {self._prefix}_{client}")

    def close(self) -> None:
        self._libpq.finish()
        self._libpq.notice_handler = None

    def _log_in(self) -> None:
        deadline = time.monotonic() + self._timeout_s
        wanted = None if self._libpq.status == pq.ConnStatus.BAD else select.POLLOUT
        while wanted:
            self._await(wanted, deadline)
            wanted = _LOGIN_WAITS.get(pq.PollingStatus(self._libpq.connect_poll()))
        if self._libpq.status == pq.ConnStatus.OK:
            return
        message = self._libpq.error_message.decode(errors="replace").partition("\n")[0]
        cause = message.partition(" failed: ")[2] or message
        if any(words in cause for words in _ENDINGS):
            raise self._closed()
        if cause.startswith(("FATAL:", "fe_sendauth:")):
            lasting = any(words in cause for words in _LASTING_REFUSALS)
            raise ErrorReply(f"{self._address} says: {cause.partition(':')[2].strip()}", lasting=lasting)
        raise Unavailable(f"cannot reach {self._address}: {cause}")

    def _call(self, statements: str) -> PGresult:
        """Run the statements as one transaction, and return the last one's result."""
        deadline = time.monotonic() + self._timeout_s
        self._warned = False
        results = []
        try:
            self._libpq.send_query(statements.encode())
            while result := self._next_result(deadline):
                results.append(result)
        except OperationalError as error:
            raise self._closed() from error
        last = results[-1]
        if last.status != pq.ExecStatus.FATAL_ERROR:
            return last
        if last.error_field(pq.DiagnosticField.SEVERITY_NONLOCALIZED) != b"ERROR":
            raise self._closed()
        code = last.error_field(pq.DiagnosticField.SQLSTATE)
        message = (last.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or b"").decode(errors="replace")
        kind = _NoTable if code == _UNDEFINED_TABLE else ErrorReply
        raise kind(f"{self._address} says: {message}", lasting=code == _INSUFFICIENT_PRIVILEGE)

    def _next_result(self, deadline: float) -> PGresult | None:
        while self._libpq.is_busy():
            self._await(select.POLLIN, deadline)
            self._libpq.consume_input()
        return self._libpq.get_result()

    def _await(self, event: int, deadline: float) -> None:
        poll = select.poll()
        poll.register(self._libpq.socket, event)
        if not poll.poll(max(0, deadline - time.monotonic()) * 1000):
            raise Unavailable(f"{self._address} did not reply in time")

    def _notice(self, notice: PGresult) -> None:
        self._warned |= notice.error_field(pq.DiagnosticField.SEVERITY_NONLOCALIZED) == b"WARNING"

    def _closed(self) -> Closed:
        return Closed(f"{self._address} closed the connection")

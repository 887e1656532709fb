"""What the scenarios need to know about PostgreSQL. `valkey_adapter` explains the names."""

import contextlib
import math
import os
import secrets
import select
import socket
import threading
import time

import psycopg

from tests.support.waiting import until

NAME = "postgres"
MAJORS = {"17": ("17.9", "17.10"), "18": ("18.4", "18.6")}
IMAGES = {"old": "postgres:17.9", "new": "postgres:17.10"}
"""`pytest_configure` replaces these, if another major version is asked for."""
SERVER = "postgres"
USERS = {"password": "app", "operator-password": "operator"}
ERRORS = (psycopg.Error, TimeoutError)
DATA_FOLDER = "pgdata"
FENCE_PROOF = "has fenced itself"
CRASH_PROOFS = ("has restarted, and takes no writes", FENCE_PROOF)
STALL_REFUSAL = None  # The active drops a silent standby, before or during the switchover.
STALL_FINDING = "has not answered"
SETTINGS = {
    "max_connections": (120, "120"),
    "work_mem": ("8MB", "8MB"),
    "jit": (False, "off"),
    "syslog_ident": ("$(OPERATOR_PASSWORD)", "$(OPERATOR_PASSWORD)"),
}

_TABLE = "CREATE TABLE IF NOT EXISTS entries (key text PRIMARY KEY, value text)"
_REPLACING = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
_DRILL_TABLES = "SELECT tablename FROM pg_tables WHERE starts_with(tablename, 'underway_drill')"


class Session:
    """One connection in autocommit, on which every call ends: a guarded active lets commits wait."""

    def __init__(self, host, port, username, password, timeout_s):
        self.connection = psycopg.connect(
            host=host,
            port=port,
            user=username,
            password=password,
            dbname="postgres" if username == "operator" else "app",
            autocommit=True,
            prepare_threshold=None,
            connect_timeout=math.ceil(timeout_s),
        )
        self._timeout_s = timeout_s
        self._severities = severities = []
        self.connection.add_notice_handler(lambda notice: severities.append(notice.severity_nonlocalized))

    @property
    def warned(self):
        """In the last call. A commit whose wait for the standby was cancelled succeeds, with a warning."""
        return "WARNING" in self._severities

    def query(self, sql, *values, timeout_s=None):
        self._severities.clear()
        late = threading.Event()
        with socket.socket(fileno=os.dup(self.connection.fileno())) as line:

            def hang_up():
                late.set()
                with contextlib.suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)

            timer = threading.Timer(timeout_s or self._timeout_s, hang_up)
            timer.start()
            try:
                cursor = self.connection.execute(sql, values or None)
            except psycopg.OperationalError as error:
                if late.is_set():
                    raise TimeoutError(sql) from error
                raise
            finally:
                timer.cancel()
                timer.join()
        return cursor.fetchall() if cursor.description else []

    def is_open(self):
        """An idle connection becomes readable when the server ends it."""
        return not self.connection.closed and not select.select([self.connection], [], [], 0)[0]

    def close(self):
        self.connection.close()


class Client:
    """As a pooled client does, it connects when it has no open connection, and repeats no statement."""

    def __init__(self, host, username, password, port=5432):
        self._login = host, port, username, password
        self._session = None

    def __del__(self):
        self.close()

    def close(self):
        if self._session:
            self._session.close()

    def query(self, sql, *values, timeout_s=None):
        """The rows, if there are any."""
        if not (self._session and self._session.is_open()):
            self.close()
            self._session = Session(*self._login, timeout_s=20)
        return self._session.query(sql, *values, timeout_s=timeout_s)

    def column(self, sql, *values):
        return [row[0] for row in self.query(sql, *values)]

    def set(self, key, value):
        self.query(_TABLE)
        self.query(f"INSERT INTO entries VALUES (%s, %s) {_REPLACING}", key, value)
        return True

    def get(self, key):
        return next(iter(self.column("SELECT value FROM entries WHERE key = %s", key)), None)

    def fill(self, count):
        self.query(_TABLE)
        self.query(
            f"INSERT INTO entries SELECT 'key' || n, n FROM generate_series(1, {count}) n {_REPLACING}"
        )

    def size(self):
        return self.column("SELECT count(*) FROM entries")[0]

    def erase(self):
        self.query("TRUNCATE entries")

    def takes_writes(self):
        # A table of its own, so that it waits for no lock of an earlier commit.
        table = f"probe_{secrets.token_hex(4)}"
        try:
            self.query(f"CREATE TABLE {table} ()", timeout_s=3)
        except (TimeoutError, psycopg.errors.ReadOnlySqlTransaction):
            return False
        return True

    def is_fenced(self):
        try:
            return self.column("SELECT pg_is_in_recovery()")[0]
        except psycopg.OperationalError:
            return True

    def process(self):
        return self.column("SELECT pg_postmaster_start_time()::text")[0]

    def version(self):
        return self.settings("server_version")["server_version"].split()[0]

    def settings(self, *names):
        return {name: self.column("SELECT current_setting(%s)", name)[0] for name in names}

    def confirmers(self):
        return self.column("SELECT count(*) FROM pg_stat_replication WHERE sync_state != 'async'")[0]

    def session(self):
        return self.column("SELECT pg_backend_pid()")[0]

    def sessions(self):
        return self.column("SELECT pid FROM pg_stat_activity")

    def drill_remains(self):
        return self.column(_DRILL_TABLES)

    def describe(self):
        views = ("pg_stat_replication", "pg_stat_wal_receiver", "pg_replication_slots")
        return {
            "in recovery": self.column("SELECT pg_is_in_recovery()")[0],
            **self.settings("synchronous_standby_names"),
            **{view: self.column(f"SELECT to_jsonb(each) - 'conninfo' FROM {view} each") for view in views},
        }


def stall(site, engine, seconds):
    """The standby goes on answering, but receives and acknowledges nothing."""
    (receiver,) = site.direct(engine, operator=True).column("SELECT pid FROM pg_stat_wal_receiver")
    site.shell(engine, f"kill -STOP {receiver}")

    def resume():
        timer.cancel()
        site.shell(engine, f"kill -CONT {receiver}", check=False)

    timer = threading.Timer(seconds, resume)
    timer.daemon = True
    timer.start()
    return resume


def block_replay(site, standby):
    """Returns a reader of rows that the active has since removed. No router can close its connection."""
    client, reader = site.client(), site.direct(standby)
    client.set("report", value := secrets.token_hex(4))
    replayed = "SELECT to_regclass('entries') IS NOT NULL"
    until(lambda: reader.column(replayed)[0] and reader.get("report") == value, "the standby to have the row")
    reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ")
    reader.size()
    operator = site.direct(standby, operator=True)

    def blocked():
        client.set("report", "changed")
        client.query("VACUUM entries")
        return operator.column("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'RecoveryConflictSnapshot'")

    until(blocked, "replay to wait for the reader")
    return reader


def wipe(site, engine):
    # In one step, or the engine would go on writing into half a folder.
    site.shell(engine, f"mv {DATA_FOLDER} wiped && {{ rm -r wiped || rm -r wiped; }}")


def full_copies(site, engine):
    """A base backup writes both files anew, and a rewind the second."""
    files = f"{DATA_FOLDER}/PG_VERSION {DATA_FOLDER}/backup_label.old"
    return site.shell(engine, f"stat -c '%n %i %Y' {files} | grep .")


def drill_eraser(target):
    return f"""\
import psycopg
details = dict(host={target.host!r}, user={target.username!r}, password={target.password!r})
with psycopg.connect(**details, dbname={target.database!r}, autocommit=True) as connection:
    for (table,) in connection.execute({_DRILL_TABLES!r}).fetchall():
        connection.execute(f"TRUNCATE {{table}}")
"""


class Ledger:
    """A witness's data: a row for each write, and a sequence for the counter.

    A counter in a row would stay locked by a commit that waits, and so keep that engine's other clients
    from showing that it still confirms. A sequence takes no lock. It may skip ahead on a new active, but
    never back past a confirmed write.
    """

    def __init__(self, client, name):
        self._client = client
        self._table = f"witness_{name}"
        self._alone(f"CREATE TABLE {self._table} (number bigint, count bigserial)")

    def stored(self):
        return {number for (number,) in self._alone(f"SELECT number FROM {self._table}")}

    def connect(self, target, timeout_s, by_barrier=False):
        return _LedgerConnection(self._table, target, timeout_s)

    def _alone(self, sql):
        """On a connection of its own, since a fault can leave an idle one dead without a sign."""
        with contextlib.closing(self._client):
            return self._client.query(sql)


class _LedgerConnection:
    def __init__(self, table, target, timeout_s):
        self._table = table
        self._session = Session(target.host, target.port, target.username, target.password, timeout_s)
        self._recovering = True
        self.close = self._session.close

    def write(self, number, note):
        # A standby would refuse the write, and fill its log with saying so.
        self._recovering = self._recovering and self._session.query("SELECT pg_is_in_recovery()")[0][0]
        if not self._recovering:
            ((count,),) = self._session.query(f"INSERT INTO {self._table} VALUES ({number}) RETURNING count")
            note(count, time.monotonic(), not self._session.warned)


def follows_by_tls(operator):
    return "sslmode=require" in operator.column("SELECT conninfo FROM pg_stat_wal_receiver")[0]

"""In Valkey a dataset is one hash that holds its own mark. It is filled under another name, then renamed.

The ledger is a second hash. Its `loader` field names the one loader that may write: a new loader takes
over, and each write is a transaction that watches the ledger, so an earlier loader can add nothing.
"""

from __future__ import annotations

import contextlib
import math
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from valkey import Connection
from valkey.exceptions import ResponseError, ValkeyError

from underway.core import Refused, Unavailable
from underway.drivers.capabilities import (
    FINGERPRINTED_ROWS,
    Cells,
    Endpoint,
    History,
    Ledger,
    Loaded,
    Summary,
    Table,
    Trust,
    encoded,
    fingerprint_in,
)
from underway.drivers.valkey.loader.rows import MARK_FIELD, hset

Command = tuple[str | bytes | int, ...] | bytes
"""A command is either its words, or bytes that are already packed."""
T = TypeVar("T")

_ABANDONED_S = 600
_UNCONFIRMED_BYTES = 4 << 20
_CONFIRM_MS = 10_000
_MEMORY_SHARE = 0.9
# The engine hashes a few rows at a time, so that no client waits and no row travels.
_HASH_SOME_ROWS = """
local found = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 250)
local rows, count, sum = found[2], 0, 0
for at = 1, #rows, 2 do
  if rows[at] ~= ARGV[2] then
    local hash = redis.sha1hex(rows[at] .. '\\0' .. rows[at + 1])
    count, sum = count + 1, sum + tonumber(string.sub(hash, 1, 8), 16)
  end
end
return {found[1], count, sum}
"""


@contextlib.contextmanager
def valkey_store(endpoint: Endpoint, answer_s: int) -> Iterator[ValkeyStore]:
    connection = _Connection(
        endpoint.trust,
        host=endpoint.host,
        port=endpoint.port,
        username=endpoint.username or None,
        password=endpoint.password or None,
        db=int(endpoint.database or 0),
        socket_timeout=answer_s,
        socket_connect_timeout=answer_s,
        lib_name=None,
        lib_version=None,
    )
    store = ValkeyStore(_Pipeline(connection), answer_s / 2)
    try:
        connection.connect()  # type: ignore[no-untyped-call]
        try:
            yield store
        except (Refused, Unavailable):
            with contextlib.suppress(ValkeyError, OSError, Unavailable):
                store.discard()
            raise
    except (ValkeyError, OSError) as error:
        raise Unavailable(f"Valkey at {endpoint.host}:{endpoint.port}: {error}") from error
    finally:
        connection.disconnect()  # type: ignore[no-untyped-call]


class _Connection(Connection):
    """The library's own TLS would expect the engine's address in the certificate."""

    def __init__(self, trust: Trust | None, **details: Any) -> None:
        super().__init__(**details)  # type: ignore[no-untyped-call]
        self._trust = trust

    def _connect(self) -> socket.socket:
        plain: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        return (
            self._trust.context.wrap_socket(plain, server_hostname=self._trust.name) if self._trust else plain
        )


class _Pipeline:
    """Sending is separate from receiving, so that the engine works while the next rows are read."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._awaited = 0

    def send(self, *commands: Command) -> None:
        packed = (
            each if isinstance(each, bytes) else b"".join(self._connection.pack_command(*each))
            for each in commands
        )
        self._connection.send_packed_command([b"".join(packed)])
        self._awaited += len(commands)

    def receive(self) -> list[Any]:
        """Return the outstanding replies. An error reply stands in its command's place."""
        awaited, self._awaited = self._awaited, 0
        return [self._reply() for _ in range(awaited)]

    def call(self, *commands: Command) -> list[Any]:
        self.send(*commands)
        return _successful(self.receive())

    def _reply(self) -> Any:
        try:
            return self._connection.read_response()
        except ResponseError as error:
            return error


class _Look(msgspec.Struct):
    exists: bool
    own: Loaded | None
    """This is the mark in the data."""
    whole: Loaded | None
    """This is the mark in the data too, but only if as many rows are there as it says."""
    marked: Loaded | None
    """This is the mark that was recorded for a user's loader."""
    history: History


class ValkeyStore:
    def __init__(self, pipeline: _Pipeline, check_s: float) -> None:
        self._pipeline = pipeline
        self._check_s = check_s
        self._token = secrets.token_hex(16).encode()
        self._staging: str | None = None

    def marks(self, names: Sequence[str]) -> dict[str, Loaded]:
        found = {}
        for name in names:
            look = self._look(name)
            if mark := look.marked or look.whole:
                found[name] = mark
        return found

    def is_edited(self, name: str, loaded: Loaded) -> bool:
        def noted() -> str | None:
            return fingerprint_in(self._pipeline.call(("HGET", _ledger_key(name), "history"))[0], loaded)

        if not (before := noted()):
            return False
        found = self._fingerprint(name, loaded.rows, self._check_s)
        # Another version may have been published meanwhile.
        return found not in (None, before) and noted() == before

    def mark(self, name: str, loaded: Loaded) -> None:
        self._pipeline.call(("HSET", _ledger_key(name), "marked", msgspec.json.encode(loaded)))
        self._await_standbys()

    def ledger(self, name: str) -> Ledger:
        look = self._look(name)
        if look.exists and not look.own:
            raise Refused(
                f"the key {name} exists and is not a dataset. Delete or rename it, or give the dataset"
                " another name"
            )
        # The history may have been evicted, and the data kept.
        forgotten = (look.own,) if look.own and look.own not in look.history else ()
        return Ledger(None if look.marked else look.whole, forgotten + look.history)

    def stage(self, name: str, table: Table) -> Summary:
        key, rows, unconfirmed = _staging_key(name), 0, 0

        def add(cells: Cells) -> None:
            nonlocal rows, unconfirmed
            command = hset(key, table, cells, rows)
            _require_room(self._still_loading(), len(command))
            if unconfirmed > _UNCONFIRMED_BYTES:
                # Else the replication buffer could overflow, and the standby would have to start over.
                self._await_standbys(copying_too=True)
                unconfirmed = 0
            self._write(name, command, ("EXPIRE", key, _ABANDONED_S))
            rows, unconfirmed = rows + len(cells[0]), unconfirmed + len(command)

        self._staging = name
        self._write(name, ("HSET", _ledger_key(name), "loader", self._token), ("UNLINK", key))
        return table.read(add)

    def publish(self, name: str, table: Table, loaded: Loaded) -> None:
        self._still_loading()
        key = _staging_key(name)
        self._pipeline.call(("WATCH", name))
        ledger = self.ledger(name)
        _, staged = self._pipeline.call(("WATCH", key), ("HLEN", key))
        if staged != loaded.rows:
            raise Unavailable(f"the new rows of {name} were changed or evicted during the load")
        ledger.check(name, loaded)
        fingerprint = self._fingerprint(key, loaded.rows) if loaded.rows <= FINGERPRINTED_ROWS else None
        *_, outcome = self._pipeline.call(
            ("MULTI",),
            ("HSET", key, MARK_FIELD, msgspec.json.encode(loaded)),
            ("PERSIST", key),
            ("UNLINK", name),  # RENAME would free the old rows while every client waits.
            ("RENAME", key, name),
            ("HSET", _ledger_key(name), "history", encoded(ledger.after(loaded), fingerprint)),
            ("HDEL", _ledger_key(name), "loader", "marked"),
            ("EXEC",),
        )
        if outcome is None:
            raise _overtaken()
        self._staging = None
        self._await_standbys()

    def discard(self) -> None:
        """Remove the staged rows, unless they are another loader's by now."""
        if name := self._staging:
            self._pipeline.receive()
            ledger = _ledger_key(name)
            *_, loader = self._pipeline.call(("UNWATCH",), ("WATCH", ledger), ("HGET", ledger, "loader"))
            if loader == self._token:
                self._pipeline.call(
                    ("MULTI",), ("UNLINK", _staging_key(name)), ("HDEL", ledger, "loader"), ("EXEC",)
                )

    def _look(self, name: str) -> _Look:
        # A transaction would end a watch. In this order, a load in between does no harm.
        mark = ("HGET", name, MARK_FIELD)
        self._pipeline.send(
            ("EXISTS", name), mark, ("HLEN", name), mark, ("HMGET", _ledger_key(name), "marked", "history")
        )
        exists, before, fields, after, ledger = self._pipeline.receive()
        exists, (marked, history) = _successful([exists, ledger])
        own = _decoded(after, Loaded)
        return _Look(
            exists=bool(exists),
            own=own,
            whole=own if own and (fields == own.rows + 1 or before != after) else None,
            marked=_decoded(marked, Loaded),
            history=_decoded(history, History) or (),
        )

    def _fingerprint(self, key: str, rows: int, within_s: float = math.inf) -> str | None:
        """Hash the rows. Return None if that takes too long, or if the scan repeats a row, which it may."""
        cursor, seen, total, deadline = b"0", 0, 0, time.monotonic() + within_s
        while seen <= rows and time.monotonic() < deadline:
            ((cursor, count, part),) = self._pipeline.call(
                ("EVAL_RO", _HASH_SOME_ROWS, 1, key, cursor, MARK_FIELD)
            )
            seen, total = seen + count, total + part
            if cursor == b"0":
                return str(total) if seen == rows else None
        return None

    def _write(self, name: str, *commands: Command) -> None:
        ledger = _ledger_key(name)
        self._pipeline.send(
            ("MULTI",),
            *commands,
            ("EXEC",),
            ("WATCH", ledger),
            ("HGET", ledger, "loader"),
            ("INFO", "memory"),
        )

    def _still_loading(self) -> dict[str, str]:
        """Check the answers to the last write, and return the engine's memory figures."""
        *_, outcome, _, loader, memory = _successful(self._pipeline.receive())
        if outcome is None or loader != self._token:
            raise _overtaken()
        return _info(memory)

    def _await_standbys(self, copying_too: bool = False) -> None:
        (text,) = self._pipeline.call(("INFO", "replication"))
        count = int(_info(text)["connected_slaves"]) if copying_too else text.count(b"state=online")
        # As with the routers' barrier, a write to a guarded engine counts only once a standby has it.
        count = max(count, "min_slaves_good_slaves" in _info(text))
        if count and self._pipeline.call(("WAIT", count, _CONFIRM_MS))[0] < count:
            raise Unavailable("the standby does not keep up with the load")


def _ledger_key(name: str) -> str:
    return f"underway:dataset:{name}"


def _staging_key(name: str) -> str:
    return f"underway:loading:{name}"


def _overtaken() -> Unavailable:
    return Unavailable("another loader has taken over, or the dataset's keys were changed meanwhile")


def _require_room(memory: dict[str, str], coming: int) -> None:
    """Stop the load short of `maxmemory`, at which the application would lose keys or be refused writes."""
    limit = int(memory["maxmemory"])
    used = int(memory["used_memory"]) - int(memory["mem_not_counted_for_evict"])
    if limit and used + 3 * coming > limit * _MEMORY_SHARE:
        raise Unavailable(
            f"the load would fill more than {_MEMORY_SHARE:.0%} of maxmemory ({memory['maxmemory_human']})."
            " Raise it: the old and the new version must fit side by side"
        )


def _successful(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, ResponseError):
            raise Unavailable(f"the engine answered: {reply}")
        if isinstance(reply, list):
            _successful(reply)
    return replies


def _decoded(reply: object, type_: type[T]) -> T | None:
    """Decode a reply. Return None if it is missing, of another type, or not written by us."""
    if isinstance(reply, bytes):
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(reply, type=type_)
    return None


def _info(text: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in text.decode().splitlines() if ":" in line)

"""What the scenarios need to know about Valkey. `postgres_adapter` has the same names."""

import contextlib
import socket
import time

import valkey
from valkey.backoff import NoBackoff
from valkey.retry import Retry

NAME = "valkey"
IMAGES = {"old": "valkey/valkey:9.0.3", "new": "valkey/valkey:9.1.0"}
SERVER = "valkey-server"
USERS = {"password": "default", "operator-password": "operator"}
"""By the key of their password in the credentials."""
ERRORS = (valkey.ValkeyError,)
DATA_FOLDER = "appendonlydir"
FENCE_PROOF = "no router acknowledges its writes"
CRASH_PROOFS = ("has restarted, and takes no writes", FENCE_PROOF)
STALL_REFUSAL = "did not reach"
STALL_FINDING = "has not moved"
"""What the health checker says of a standby that stays stalled."""
SETTINGS = {
    "maxmemory": (100_000_000, "100000000"),
    "lazyfree-lazy-eviction": (False, "no"),
    "syslog-ident": ("$(OPERATOR_PASSWORD)", "$(OPERATOR_PASSWORD)"),
}
"""Each as a user gives it, and as the engine shows it."""


class Client(valkey.Valkey):
    def __init__(self, host, username, password):
        super().__init__(
            host,
            username=username,
            password=password,
            socket_timeout=20,
            decode_responses=True,
            retry=Retry(NoBackoff(), 0),
        )

    def fill(self, count):
        """Set key1 to 1, and so on, and return when the standby has them."""
        self.eval(f"for i = 1, {count} do redis.call('SET', 'key' .. i, i) end", 0)
        assert self.wait(1, 10_000) == 1

    def size(self):
        return self.dbsize()

    def erase(self):
        self.flushall()

    def takes_writes(self):
        try:
            return self.set("probe", "")
        except valkey.ReadOnlyError:
            return False
        except valkey.ResponseError as error:
            if "NOREPLICAS" not in str(error):
                raise
            return False

    def is_fenced(self):
        return self.settings("min-replicas-to-write") != {"min-replicas-to-write": "1"}

    def process(self):
        """What tells this run of the engine from any other."""
        return self.info("server")["run_id"]

    def version(self):
        return self.info("server")["valkey_version"]

    def settings(self, *names):
        return self.config_get(*names)

    def confirmers(self):
        """How many standbys can confirm a write."""
        return self.info("replication")["connected_slaves"]

    def session(self):
        return self.client_id()

    def sessions(self):
        return [int(each["id"]) for each in self.client_list()]

    def drill_remains(self):
        return self.keys("underway-drill*")

    def describe(self):
        return self.info("replication", "persistence")


def stall(site, engine, seconds):
    """A paused standby goes on answering and acknowledging, but applies nothing. Returns what ends that."""
    standby = site.direct(engine, operator=True)
    standby.client_pause(int(seconds * 1000), all=False)
    return standby.client_unpause


def wipe(site, engine):
    site.shell(engine, f"rm -r {DATA_FOLDER}")


def full_copies(site, engine):
    """Something that changes with every full copy."""
    return site.direct(engine).info("stats")["sync_full"]


def drill_eraser(target):
    """A Python program that erases what a drill has written."""
    return f"import valkey; valkey.Valkey({target.host!r}, password={target.password!r}).flushall()"


class Ledger:
    """A witness's data: a counter, and a bit for each write."""

    def __init__(self, client, name):
        self._client = client
        self._key = f"witness:{name}"

    def stored(self):
        # On a connection of its own, since a fault can leave an idle one dead without a sign.
        with contextlib.closing(self._client):
            bits = self._client.execute_command("GET", f"{self._key}:bits", NEVER_DECODE=True) or b""
        return {number for number in range(len(bits) * 8) if bits[number // 8] & (128 >> number % 8)}

    def connect(self, target, timeout_s, by_barrier=False):
        """A client of the barrier sends no WAIT, and takes each reply for a confirmation."""
        return _LedgerConnection(self._key, target, timeout_s, by_barrier)


class _LedgerConnection:
    def __init__(self, key, target, timeout_s, by_barrier):
        self._key, self._by_barrier = key, by_barrier
        with contextlib.ExitStack() as opened:
            self._socket = opened.enter_context(
                socket.create_connection((target.host, target.port), timeout_s)
            )
            self._replies = opened.enter_context(self._socket.makefile("rb"))
            self._socket.sendall(f"AUTH {target.password}\r\n".encode())
            if self._line() != b"+OK":
                raise ConnectionRefusedError
            self.close = opened.pop_all().close

    def write(self, number, note):
        """If the write is acknowledged, `note` gets its count, its end and whether it was confirmed."""
        self._socket.sendall(
            f"MULTI\r\nINCR {self._key}:count\r\nSETBIT {self._key}:bits {number} 1\r\nEXEC\r\n".encode()
        )
        if [self._line() for _ in range(4)][-1] != b"*2":
            return
        count, _ = int(self._line()[1:]), self._line()
        ended, confirmed = time.monotonic(), self._by_barrier
        try:
            if not confirmed:
                self._socket.sendall(b"WAIT 1 200\r\n")
                if confirmed := self._line() == b":1":
                    ended = time.monotonic()
        finally:
            note(count, ended, confirmed)

    def _line(self):
        if not (line := self._replies.readline()):
            raise ConnectionResetError
        return line.rstrip()


def follows_by_tls(operator):
    return operator.config_get("tls-replication") == {"tls-replication": "yes"}

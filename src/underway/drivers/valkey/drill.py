"""On Valkey the drill has a key per client, and a bit per write.

This module speaks the protocol itself. The client library raises one error for a refused connection, a closed
one and a kernel's timeout, which the drill must tell apart, and it reads a reply's line without a bound.
"""

import contextlib
import functools
import socket
import ssl
import struct
from collections.abc import Iterator

from underway.core import Unavailable
from underway.drivers.capabilities import Closed, Endpoint, ErrorReply

_CONFIRM_MS = 1000
_LINE_BYTES = 4096
_ENDINGS = (ConnectionError, EOFError, ssl.SSLEOFError, ssl.SSLZeroReturnError)
_LASTING_ERRORS = ("WRONGPASS", "NOAUTH", "NOPERM", "ERR AUTH", "ERR DB index", "ERR value is not an integer")


class ValkeyConnection:
    def __init__(self, target: Endpoint, drill_id: str, timeout_s: float) -> None:
        self._prefix = f"underway-drill:{drill_id}"
        self._address = f"{target.host}:{target.port}"
        try:
            self._socket = socket.create_connection((target.host, target.port), timeout_s)
        except ConnectionResetError as error:
            raise Closed(f"{self._address} closed the connection") from error
        except (OSError, UnicodeError) as error:
            raise Unavailable(f"cannot reach {self._address}: {error}") from error
        self._unread = bytearray()
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if target.tls:
                # It keeps Python's timeout, since the ssl module would retry after the kernel's.
                with self._translating_errors():
                    self._socket = _unverified_tls().wrap_socket(self._socket)
            else:
                _time_out_in_the_kernel(self._socket, timeout_s)
            self._call(*_login_commands(target))
        except BaseException:
            self.close()
            raise

    def write(self, client: int, number: int, confirm: bool) -> bool:
        write = _encode("SETBIT", f"{self._prefix}:{client}", str(number), "1")
        if confirm:
            return self._call(write, _encode("WAIT", "1", str(_CONFIRM_MS))) != b"0"
        self._call(write)
        return True

    def read(self, client: int) -> bytes:
        return self._call(_encode("GET", f"{self._prefix}:{client}"))

    def delete(self, client: int) -> None:
        self._call(_encode("DEL", f"{self._prefix}:{client}"))

    def close(self) -> None:
        self._socket.close()

    def _call(self, *commands: bytes) -> bytes:
        """Send the commands together, and return the last one's reply."""
        with self._translating_errors():
            self._socket.sendall(b"".join(commands))
            replies = [self._read_reply() for _ in commands]
        for kind, value in replies:
            if kind == b"-":
                message = value.decode(errors="replace")
                raise ErrorReply(
                    f"{self._address} says: {message}", lasting=message.startswith(_LASTING_ERRORS)
                )
        return replies[-1][1]

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except _ENDINGS as error:
            raise Closed(f"{self._address} closed the connection") from error
        except (BlockingIOError, TimeoutError) as error:
            raise Unavailable(f"{self._address} did not reply in time") from error
        except OSError as error:
            raise Unavailable(f"lost {self._address}: {error}") from error

    def _read_reply(self) -> tuple[bytes, bytes]:
        while (end := self._unread.find(b"\r\n")) < 0 and len(self._unread) < _LINE_BYTES:
            self._receive()
        line = self._take(end) if end >= 0 else b""
        kind, value = line[:1], line[1:]
        if kind in (b":", b"+", b"-"):
            return kind, value
        if line == b"$-1":
            return kind, b""
        if kind == b"$" and value.isdigit():
            return kind, self._take(int(value))
        raise Unavailable(f"{self._address} does not answer as Valkey does")

    def _take(self, size: int) -> bytes:
        """Return the next `size` bytes, and drop the line end that follows them."""
        while len(self._unread) < size + 2:
            self._receive()
        taken = bytes(self._unread[:size])
        del self._unread[: size + 2]
        return taken

    def _receive(self) -> None:
        if not (chunk := self._socket.recv(_LINE_BYTES)):
            raise EOFError
        self._unread += chunk


@functools.cache
def _unverified_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _time_out_in_the_kernel(connection: socket.socket, timeout_s: float) -> None:
    """Use the kernel's timeouts: Python's poll before every call, which doubles a write's system calls."""
    connection.settimeout(None)
    timeval = struct.pack("ll", *divmod(round(timeout_s * 1e6), 1_000_000))
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        connection.setsockopt(socket.SOL_SOCKET, option, timeval)


def _login_commands(target: Endpoint) -> list[bytes]:
    commands = []
    if target.password:
        commands.append(_encode("AUTH", target.username or "default", target.password))
    if target.database not in ("", "0"):
        commands.append(_encode("SELECT", target.database))
    return commands or [_encode("PING")]


def _encode(*words: str) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(
        [b"$%d\r\n%b\r\n" % (len(word), word) for word in map(str.encode, words)]
    )

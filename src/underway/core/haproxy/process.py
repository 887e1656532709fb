"""This module starts one HAProxy process, calls its runtime API and stops it."""

import asyncio
import contextlib
import os
import re
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from underway.core import Unavailable
from underway.core.haproxy.runtime_api import Control

_POLL_S = 0.01
_SLOW_REPLY_S = 10.0

_END_S = 10.0
_KEPT_ALERTS = 3
_ALERT_CHARACTERS = 400
_LINE_BYTES = 2**16
_LINE_OF_PEM = re.compile(r"[A-Za-z0-9+/=]{64,}")


class _Stderr:
    """This class reads HAProxy's standard error, where HAProxy says why it does not start.

    The stream is read to its end, or HAProxy would block: it logs each server that comes or goes.
    """

    def __init__(self, source: socket.socket) -> None:
        self._source = source
        self._alerts: list[str] = []
        self._last = "it says nothing"
        self._reading = asyncio.create_task(self._read())

    async def alerts(self) -> str:
        await asyncio.wait([self._reading], timeout=_END_S)
        # A template can put a key where HAProxy quotes it back.
        lines = (_LINE_OF_PEM.sub("…", each)[:_ALERT_CHARACTERS] for each in self._alerts or [self._last])
        return "; ".join(lines)

    def close(self) -> None:
        self._reading.cancel()
        if self._source.fileno() >= 0:
            asyncio.get_running_loop().remove_reader(self._source)
            self._source.close()

    async def _read(self) -> None:
        rest = b""
        while chunk := await asyncio.get_running_loop().sock_recv(self._source, _LINE_BYTES):
            *lines, rest = (rest[:_LINE_BYTES] + chunk).split(b"\n")
            for line in filter(None, lines):
                # An alert's cause may follow on indented lines.
                if line.startswith(b" ") and self._alerts[-1:] == [self._last]:
                    whole = f"{self._last.rstrip()} {line.decode(errors='replace').strip()}"
                    self._last = self._alerts[-1] = whole[:_LINE_BYTES]
                    continue
                self._last = re.sub(r"^\[\w+\] +\(\d+\) : (config : )?", "", line.decode(errors="replace"))
                summary = self._last.startswith(("Error(s) found", "Fatal errors found"))
                if line.startswith(b"[ALERT]") and not summary and len(self._alerts) < _KEPT_ALERTS:
                    self._alerts.append(self._last)
            await asyncio.sleep(0)


class Process:
    """Only one caller may send commands to the process at a time, except through `call_aside`."""

    def __init__(self, child: asyncio.subprocess.Process, stderr: _Stderr, control: Control) -> None:
        self.control = control
        self.alerts = stderr.alerts
        self._child = child
        self._stderr = stderr
        self._failing_since: float | None = None

    @classmethod
    async def spawn(cls, command: Sequence[str | Path], control: Control, **options: Any) -> Self:
        """Start HAProxy. The `options` are passed to `create_subprocess_exec`."""
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        stderr = _Stderr(ours)
        try:
            with theirs:
                child = await asyncio.create_subprocess_exec(
                    *command, stdin=asyncio.subprocess.DEVNULL, stderr=theirs.fileno(), **options
                )
        except BaseException as error:
            stderr.close()
            if isinstance(error, OSError):
                raise Unavailable(f"cannot start HAProxy: {error}") from error
            raise
        return cls(child, stderr, control)

    async def started(self, within_s: float) -> Self:
        """Return once HAProxy answers. Stop the process if it does not answer in time."""
        deadline = time.monotonic() + within_s
        try:
            while self.alive:
                if (left_s := deadline - time.monotonic()) <= 0:
                    raise Unavailable(f"HAProxy has not started in {within_s:.0f} s")
                with contextlib.suppress(Unavailable):
                    await self.control.call([], left_s)
                    return self
                await asyncio.sleep(_POLL_S)
            raise Unavailable(f"cannot start HAProxy: {await self.alerts()}")
        except BaseException:
            await self.stop()
            raise

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.returncode is None

    @property
    def failing_s(self) -> float:
        """Every call to the process has gone unanswered, or been answered wrongly, for this many seconds."""
        return 0.0 if self._failing_since is None else time.monotonic() - self._failing_since

    async def call(self, commands: Sequence[str]) -> list[str]:
        with self._watched():
            return await self.control.call(commands)

    async def command(self, commands: Sequence[str], successes: tuple[str, ...] = ()) -> None:
        """Run commands that must succeed.

        The runtime API has no status codes. Success is an empty reply, or one that begins with one of
        `successes`.
        """
        with self._watched():
            for command, reply in zip(commands, await self.control.call(commands), strict=True):
                if reply and not reply.startswith(successes):
                    raise Unavailable(f"HAProxy answered {command[:80]!r} with {reply[:80]!r}")

    async def call_aside(self, commands: Sequence[str]) -> list[str]:
        """Run slow commands on a connection of their own, so that they keep no other call waiting."""
        with contextlib.closing(Control(self.control.path, self.control.connect)) as control:
            return await control.call(commands, _SLOW_REPLY_S)

    async def info(self, name: str) -> int:
        with self._watched():
            (info,) = await self.control.call(["show info"])
            if found := re.search(rf"^{name}: ([0-9]+)$", info, re.MULTILINE):
                return int(found[1])
            raise Unavailable(f"HAProxy answered 'show info' with {info[:80]!r}")

    async def count_clients(self) -> int:
        return await self.info("CurrConns")

    def kill(self, number: signal.Signals = signal.SIGKILL) -> None:
        if self.alive:
            # `send_signal` could reap the child behind the back of asyncio's watcher.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    async def ended(self) -> int:
        return await self._child.wait()

    async def stop(self) -> None:
        self.kill()
        self.control.close()
        self.control.path.unlink(missing_ok=True)
        self._stderr.close()
        await self.ended()

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """Count a call as failing until its replies have been approved."""
        self._failing_since = self._failing_since or time.monotonic()
        yield
        self._failing_since = None

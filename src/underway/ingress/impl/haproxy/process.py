"""Runs of the HAProxy program: one that checks a configuration, and one that serves it."""

import asyncio
import contextlib
import functools
import os
import re
import signal
import socket
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from underway.core import Refused, Unavailable
from underway.core.haproxy import Control
from underway.core.metrics import resident_bytes

_START_S = 300.0
_REPLY_S = 10.0
_POLL_S = 0.01
_KEPT_ALERTS = 3
_ALERT_CHARACTERS = 400
_LINE_BYTES = 2**16
_LINE_OF_PEM = re.compile(r"[A-Za-z0-9+/=]{64,}")
_REPLY_BYTES = 2**25
# Ours and OpenShift's templates pass TLS to themselves, in a stream that lasts while the client is idle too.
_CLIENTS_STREAM = re.compile(r" fe=(?!GLOBAL )\S+ be=(?!(?:terminate|be_sni|be_no_sni) )")


async def check(program: Path, config: Path, env: Mapping[str, str]) -> None:
    child, said = await _spawn(program, ["-c", "-f", config], config.parent, env, asyncio.subprocess.DEVNULL)
    try:
        async with asyncio.timeout(_START_S):
            if await child.wait():
                raise Refused(f"HAProxy refuses the configuration: {await said.alerts()}")
    except TimeoutError:
        raise Unavailable(f"HAProxy has not checked the configuration in {_START_S:.0f} s") from None
    finally:
        await _end(child, said)


class Process:
    """Its commands are for one caller at a time."""

    def __init__(self, child: asyncio.subprocess.Process, said: "_Stderr", control_path: Path) -> None:
        self._child = child
        self._said = said
        self._control_path = control_path
        self._control = Control(
            control_path, functools.partial(asyncio.open_unix_connection, limit=_REPLY_BYTES)
        )
        self._deaf_since: float | None = None

    @classmethod
    async def start(
        cls,
        program: Path,
        config: Path,
        env: Mapping[str, str],
        *,
        control_path: Path,
        standby: bool,
        predecessor: Self | None,
    ) -> Self:
        """Return once it answers. It shares the predecessor's listening sockets, so none is ever closed."""
        ours = control_path.with_name("underway.config")
        ours.write_text(
            "global\n"
            f"  stats socket {control_path} mode 600 level admin expose-fd listeners\n"
            f"  set-var proc.standby bool({int(standby)})\n"
        )
        control_path.unlink(missing_ok=True)
        arguments: list[str | Path] = ["-db", "-f", config, "-f", ours]
        if predecessor and predecessor.alive:
            arguments += ["-x", predecessor._control_path]
        process = cls(*await _spawn(program, arguments, config.parent, env, None), control_path)
        try:
            await process._until_answering()
        except BaseException:
            await process.stop()
            raise
        return process

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.returncode is None

    @property
    def deaf_s(self) -> float:
        return 0.0 if self._deaf_since is None else time.monotonic() - self._deaf_since

    @property
    def resident_bytes(self) -> int:
        return resident_bytes(self.pid)

    async def call(self, commands: Sequence[str]) -> list[str]:
        began = time.monotonic()
        try:
            replies = await self._control.call(commands, _REPLY_S)
        except Unavailable:
            self._deaf_since = self._deaf_since or began
            raise
        self._deaf_since = None
        return replies

    async def stand_by(self, standby: bool) -> None:
        """While it does, our own template passes all traffic to the worker in charge."""
        replies = await self.call(["experimental-mode on", f"set var proc.standby bool({int(standby)})"])
        if any(replies):
            raise Unavailable(f"HAProxy answered 'set var' with {replies[-1][:80]!r}")

    async def info(self, name: str) -> int:
        (info,) = await self.call(["show info"])
        if found := re.search(rf"^{name}: ([0-9]+)$", info, re.MULTILINE):
            return int(found[1])
        raise Unavailable(f"HAProxy answered 'show info' with {info[:80]!r}")

    async def streams(self) -> int:
        """Requests and tunnels that are under way."""
        (listing,) = await self.call(["show sess"])
        return len(_CLIENTS_STREAM.findall(listing))

    def finish(self) -> None:
        """It stops listening, and serves the clients that it has."""
        _signal(self._child, signal.SIGUSR1)

    def hang_up(self) -> None:
        """Our connection keeps one that has finished from ending, and cannot be made again."""
        self._control.close()

    def kill(self) -> None:
        _signal(self._child, signal.SIGKILL)

    async def ended(self) -> int:
        return await self._child.wait()

    async def stop(self) -> None:
        self._control.close()
        self._control_path.unlink(missing_ok=True)
        await _end(self._child, self._said)

    async def _until_answering(self) -> None:
        deadline = time.monotonic() + _START_S
        while self.alive:
            if (left_s := deadline - time.monotonic()) <= 0:
                raise Unavailable(f"HAProxy has not started in {_START_S:.0f} s")
            with contextlib.suppress(Unavailable):
                await self._control.call([], left_s)
                return
            await asyncio.sleep(_POLL_S)
        raise Unavailable(f"HAProxy does not start: {await self._said.alerts()}")


class _Stderr:
    """Read to the end, since HAProxy writes a line whenever a server comes or goes, and would block."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source
        self._alerts: list[str] = []
        self._last = "it says nothing"
        self._reading = asyncio.create_task(self._read())

    async def alerts(self) -> str:
        await asyncio.wait([self._reading], timeout=_REPLY_S)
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
                self._last = re.sub(r"^\[\w+\] +\(\d+\) : (config : )?", "", line.decode(errors="replace"))
                summary = self._last.startswith(("Error(s) found", "Fatal errors found"))
                if line.startswith(b"[ALERT]") and not summary and len(self._alerts) < _KEPT_ALERTS:
                    self._alerts.append(self._last)
            await asyncio.sleep(0)


async def _spawn(
    program: Path, arguments: Sequence[str | Path], folder: Path, env: Mapping[str, str], stdout: int | None
) -> tuple[asyncio.subprocess.Process, _Stderr]:
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    said = _Stderr(ours)
    try:
        with theirs:
            # A configuration can read the environment, so it gets the router's settings and no more.
            child = await asyncio.create_subprocess_exec(
                *(program, *arguments),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=stdout,
                stderr=theirs.fileno(),
                cwd=folder,
                env=env,
            )
    except BaseException as error:
        said.close()
        if isinstance(error, OSError):
            raise Unavailable(f"cannot run HAProxy: {error}") from error
        raise
    return child, said


def _signal(child: asyncio.subprocess.Process, number: signal.Signals) -> None:
    if child.returncode is None:
        # `child.send_signal` could reap the child behind the back of asyncio's watcher.
        with contextlib.suppress(ProcessLookupError):
            os.kill(child.pid, number)


async def _end(child: asyncio.subprocess.Process, said: _Stderr) -> None:
    _signal(child, signal.SIGKILL)
    said.close()
    await child.wait()

"""One run of the HAProxy program: starting it, hearing why it would not start, and its runtime API."""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Self

from underway.core import Unavailable
from underway.core.haproxy import Connect, Control

_START_S = 10.0
_ASIDE_S = 10.0
_KEPT_BYTES = 8192


class Process:
    def __init__(self, child: asyncio.subprocess.Process, control_path: Path, connect: Connect) -> None:
        self._child = child
        self._control_path = control_path
        self._connect = connect
        self._control = Control(control_path, connect)

    @classmethod
    async def start(
        cls,
        program: Path,
        control_path: Path,
        render: Callable[[int], str],
        lent: Collection[int] = (),
        connect: Connect = asyncio.open_unix_connection,
    ) -> Self:
        """Return once it answers. `render` gets the control socket's descriptor, and gives the config."""
        try:
            child, stderr = await _spawn(program, control_path, render, lent)
        except OSError as error:
            raise Unavailable(f"cannot start HAProxy: {error}") from error
        process = cls(child, control_path, connect)
        # Only the start is heard. Later HAProxy would raise an alert at every hold.
        with stderr:
            alerts = asyncio.create_task(_read_alerts(stderr))
            try:
                await process._control.call([], _START_S)
            except Unavailable as error:
                await process.stop()
                raise Unavailable(f"cannot start HAProxy: {await alerts or error}") from error
            except asyncio.CancelledError:
                await process.stop()
                raise
            finally:
                alerts.cancel()
                asyncio.get_running_loop().remove_reader(stderr)
        return process

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.returncode is None

    async def call(self, commands: Sequence[str]) -> list[str]:
        return await self._control.call(commands)

    async def call_aside(self, commands: Sequence[str]) -> list[str]:
        """For slow commands: on a connection of their own, they keep no other call waiting."""
        with contextlib.closing(Control(self._control_path, self._connect)) as control:
            return await control.call(commands, _ASIDE_S)

    async def count_clients(self) -> int:
        (info,) = await self.call(["show info"])
        for line in info.splitlines():
            if line.startswith("CurrConns:"):
                return int(line.partition(":")[2])
        raise Unavailable(f"HAProxy answered 'show info' with {info[:80]!r}")

    async def ended(self) -> None:
        await self._child.wait()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._child.kill()

    async def stop(self) -> None:
        self.kill()
        self._control.close()
        self._control_path.unlink(missing_ok=True)
        await self.ended()


async def _spawn(
    program: Path, control_path: Path, render: Callable[[int], str], lent: Collection[int]
) -> tuple[asyncio.subprocess.Process, socket.socket]:
    """Return the process and its standard error. `control_path` takes connections at once."""
    config = control_path.with_name("haproxy.cfg")
    stderr, their_stderr = socket.socketpair()
    stderr.setblocking(False)
    try:
        with their_stderr, socket.socket(socket.AF_UNIX) as control:
            control_path.unlink(missing_ok=True)
            control.bind(str(control_path))
            control.listen()
            # Truncating instead would make ext4 flush the file, while a hold may be waiting.
            config.unlink(missing_ok=True)
            config.write_text(render(control.fileno()))
            child = await asyncio.create_subprocess_exec(
                *(program, "-db", "-f", config),
                stdin=asyncio.subprocess.DEVNULL,
                stderr=their_stderr.fileno(),
                pass_fds=[control.fileno(), *lent],
            )
    except BaseException:
        stderr.close()
        control_path.unlink(missing_ok=True)
        raise
    return child, stderr


async def _read_alerts(stderr: socket.socket) -> str:
    """Read to the end, and leave out the warnings: each sub-domain earns two for having no timeouts."""
    tail = b""
    while chunk := await asyncio.get_running_loop().sock_recv(stderr, 65536):
        tail = (tail + chunk)[-_KEPT_BYTES:]
    lines = tail.decode(errors="replace").splitlines()
    return "; ".join([line for line in lines if line.startswith("[ALERT]")] or lines[-1:])

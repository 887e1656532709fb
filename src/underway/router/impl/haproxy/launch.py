"""Starting the HAProxy program, and hearing why it would not start."""

import asyncio
import socket
from collections.abc import Collection
from pathlib import Path

from underway.router.impl.haproxy.config import render_config
from underway.router.impl.haproxy.listener import Listener

_KEPT_BYTES = 8192


async def spawn(
    program: Path, control_path: Path, listeners: Collection[Listener]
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
            config.write_text(render_config(listeners, control.fileno()))
            process = await asyncio.create_subprocess_exec(
                *(program, "-db", "-f", config),
                stdin=asyncio.subprocess.DEVNULL,
                stderr=their_stderr.fileno(),
                pass_fds=[control.fileno(), *(listener.descriptor for listener in listeners)],
            )
    except BaseException:
        stderr.close()
        control_path.unlink(missing_ok=True)
        raise
    return process, stderr


async def read_alerts(stderr: socket.socket) -> str:
    """Read to the end, and leave out the warnings: each sub-domain earns two for having no timeouts."""
    tail = b""
    while chunk := await asyncio.get_running_loop().sock_recv(stderr, 65536):
        tail = (tail + chunk)[-_KEPT_BYTES:]
    lines = tail.decode(errors="replace").splitlines()
    return "; ".join([line for line in lines if line.startswith("[ALERT]")] or lines[-1:])

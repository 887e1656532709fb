"""The router and the gateway start HAProxy on sockets that they lend to it."""

import asyncio
import socket
from collections.abc import Callable, Collection
from pathlib import Path

from underway.core import Unavailable
from underway.core.haproxy import Connect, Control, Process

_START_S = 10.0


async def start_haproxy(
    program: Path,
    control_path: Path,
    render: Callable[[int], str],
    lent: Collection[int] = (),
    connect: Connect = asyncio.open_unix_connection,
) -> Process:
    """Start HAProxy. `render` gets the descriptor of the control socket, and returns the configuration."""
    config = control_path.with_name("haproxy.cfg")
    try:
        with socket.socket(socket.AF_UNIX) as control:
            control_path.unlink(missing_ok=True)
            control.bind(str(control_path))
            control.listen()
            # Truncating instead would make ext4 flush the file, while a hold may be waiting.
            config.unlink(missing_ok=True)
            config.write_text(render(control.fileno()))
            command, descriptors = (program, "-db", "-f", config), [control.fileno(), *lent]
            process = await Process.spawn(command, Control(control_path, connect), pass_fds=descriptors)
    except BaseException as error:
        control_path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise Unavailable(f"cannot start HAProxy: {error}") from error
        raise
    return await process.started(_START_S)

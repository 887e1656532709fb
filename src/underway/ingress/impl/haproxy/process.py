"""The ingress runs HAProxy to check a configuration, and to serve it."""

import asyncio
import functools
import re
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from underway.core import Refused, Unavailable
from underway.core.haproxy import Control, Process

_START_S = 300.0
_REPLY_S = 10.0
_CONNECT = functools.partial(asyncio.open_unix_connection, limit=2**25)
# Ours and OpenShift's templates pass TLS to themselves, in a stream that lasts while the client is idle too.
_CLIENTS_STREAM = re.compile(r" fe=(?!GLOBAL )\S+ be=(?!(?:terminate|be_sni|be_no_sni) )")


async def check(program: Path, config: Path, env: Mapping[str, str]) -> None:
    command, unused = (program, "-c", "-f", config), Control(config.with_suffix(".sock"))
    process = await Process.spawn(
        command, unused, cwd=config.parent, env=env, stdout=asyncio.subprocess.DEVNULL
    )
    try:
        async with asyncio.timeout(_START_S):
            if await process.ended():
                raise Refused(f"HAProxy refuses the configuration: {await process.alerts()}")
    except TimeoutError:
        raise Unavailable(f"HAProxy has not checked the configuration in {_START_S:.0f} s") from None
    finally:
        await process.stop()


class IngressProcess(Process):
    @classmethod
    async def start(
        cls,
        program: Path,
        config: Path,
        env: Mapping[str, str],
        *,
        control_path: Path,
        standby: bool,
        predecessor: Process | None,
    ) -> Self:
        """Start a process that shares the predecessor's listening sockets, so that none is ever closed."""
        ours = control_path.with_name("underway.config")
        ours.write_text(
            "global\n"
            f"  stats socket {control_path} mode 600 level admin expose-fd listeners\n"
            f"  set-var proc.standby bool({int(standby)})\n"
        )
        control_path.unlink(missing_ok=True)
        command: list[str | Path] = [program, "-db", "-f", config, "-f", ours]
        if predecessor and predecessor.alive:
            command += ["-x", predecessor.control.path]
        # A configuration can read the environment, so it gets the router's settings and no more.
        process = await cls.spawn(
            command, Control(control_path, _CONNECT, _REPLY_S), cwd=config.parent, env=env
        )
        return await process.started(_START_S)

    async def stand_by(self, standby: bool) -> None:
        """While a process stands by, our own template passes all its traffic to the worker in charge."""
        await self.command(["experimental-mode on", f"set var proc.standby bool({int(standby)})"])

    async def streams(self) -> int:
        """Count the requests and tunnels that are under way."""
        (listing,) = await self.call(["show sess"])
        return len(_CLIENTS_STREAM.findall(listing))

    def finish(self) -> None:
        """Tell the process to stop listening, and to finish serving the clients that it has."""
        self.kill(signal.SIGUSR1)

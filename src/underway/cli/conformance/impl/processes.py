"""This module runs a user's commands as process groups, none of which outlives the check."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from underway.core import Refused

_TAIL_BYTES = 2000


class Group:
    """A group holds one command's process and all processes that it starts."""

    def __init__(self, process: asyncio.subprocess.Process, log: Path, living: set["Group"]) -> None:
        self.process = process
        self._log = log
        self._living = living
        living.add(self)

    def signal(self, number: signal.Signals) -> None:
        if self in self._living:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self._living.discard(self)

    async def end(self) -> None:
        self.kill()
        if self.process.stdin:
            self.process.stdin.close()
        # A process that has left the group may keep the pipes open.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), 5)

    def last_line(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _TAIL_BYTES))
            lines = log.read().decode(errors="replace").strip().splitlines()
        return lines[-1].strip()[:300] if lines else "it printed nothing"


class Groups:
    def __init__(self) -> None:
        self._living: set[Group] = set()

    async def start(
        self, command: Sequence[str], environment: Mapping[str, str], log: Path, *, steered: bool = False
    ) -> Group:
        """Start the command. With `steered`, it gets pipes for its standard input and output."""
        with log.open("wb") as output:
            starting = asyncio.ensure_future(
                asyncio.create_subprocess_exec(
                    *command,
                    env={**os.environ, **environment},
                    stdin=asyncio.subprocess.PIPE if steered else asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE if steered else output,
                    stderr=output,
                    start_new_session=True,
                )
            )
            try:
                return Group(await asyncio.shield(starting), log, self._living)
            except OSError as error:
                raise Refused(f"cannot run {command[0]}: {error.strerror}") from None
            except asyncio.CancelledError:
                with contextlib.suppress(OSError):
                    await Group(await starting, log, self._living).end()
                raise

    def kill_all(self) -> None:
        for group in list(self._living):
            group.kill()

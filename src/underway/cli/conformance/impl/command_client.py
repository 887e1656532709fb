"""This module makes an application's connection through a user's program, which it steers line by line."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from underway.cli.conformance.impl.processes import Group, Groups
from underway.cli.conformance.rig import Outcome
from underway.core import Refused, Unavailable

T = TypeVar("T")

_OUTCOMES: dict[str, Outcome] = {"confirmed": "confirmed", "acknowledged": "acknowledged", "failed": "failed"}
_FINDINGS = {"present": True, "absent": False, "failed": None}
_HOPELESS = 10
"""A client that fails this many times and has never connected is broken. A closed engine may refuse a few."""


class CommandClient:
    def __init__(self, group: Group) -> None:
        self._group = group

    async def write(self, key: str) -> Outcome:
        return await self._ask(f"write {key}", _OUTCOMES) or "failed"

    async def has(self, key: str) -> bool:
        if (found := await self._ask(f"read {key}", _FINDINGS)) is None:
            raise Unavailable("the client's read failed")
        return found

    async def connected(self) -> bool:
        return bool(await self._read_answer("its start", {"ready": True}))

    async def close(self) -> None:
        await self._group.end()

    async def _ask(self, request: str, answers: Mapping[str, T]) -> T | None:
        assert self._group.process.stdin
        with contextlib.suppress(OSError, RuntimeError):
            self._group.process.stdin.write(f"{request}\n".encode())
        return await self._read_answer(f"`{request}`", answers)

    async def _read_answer(self, cause: str, answers: Mapping[str, T]) -> T | None:
        """Return the meaning of the program's next line, or None if the program has ended."""
        assert self._group.process.stdout
        try:
            line = await self._group.process.stdout.readline()
        except ValueError:
            line = b"a line without end"
        word = line.decode(errors="replace").strip()
        if line and word not in answers:
            raise Refused(f"after {cause} the client printed {word[:60]!r}, not {' or '.join(answers)}")
        return answers.get(word)


class CommandClients:
    def __init__(self, command: Sequence[str], groups: Groups, folder: Path, patience_s: float) -> None:
        self._command = command
        self._groups = groups
        self._folder = folder
        self._patience_s = patience_s
        self._started = 0
        self._ever_connected = False

    async def connect(self, environment: Mapping[str, str]) -> CommandClient:
        self._started += 1
        log = self._folder / f"client-{self._started}.log"
        group = await self._groups.start(self._command, environment, log, steered=True)
        client = CommandClient(group)
        try:
            # Wait less long than the suite, which would blame the silence on the engine.
            async with asyncio.timeout(None if self._ever_connected else self._patience_s / 2):
                connected = await client.connected()
        except BaseException as error:
            await client.close()
            if isinstance(error, TimeoutError):
                raise Refused("the client does not print `ready`; does it flush its output?") from None
            raise
        if connected:
            self._ever_connected = True
            return client
        await client.close()
        hopeless = not self._ever_connected and self._started >= _HOPELESS
        raise (Refused if hopeless else Unavailable)(f"the client ended before `ready`: {group.last_line()}")

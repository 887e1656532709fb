"""This module runs a template in a process of its own, to spare the caller's memory and event loop."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import msgspec

from underway.core import Unavailable
from underway.ingress.routes import Routing
from underway.ingress.templates.impl import boot
from underway.ingress.templates.impl.messages import (
    LENGTH_BYTES,
    End,
    Limits,
    Piece,
    Routes,
    Services,
    Start,
    framed,
)
from underway.ingress.templates.types import Setting, Template, TemplateError

_Value = TypeVar("_Value")

_KIB, _MIB = 2**10, 2**20
_BATCH = 500
_START_S = 120
_EXIT_S = 5


def limits_for(routes: int, servers: int, sent_bytes: int) -> Limits:
    """Return limits of several times what OpenShift's stock template needs.

    They grow with the bytes sent, so that no large route uses them up.
    """
    cpu_s = 10 + (20 * routes + 2 * servers + sent_bytes // 50) // 1000
    return Limits(
        cpu_s=cpu_s,
        wall_s=6 * cpu_s,
        memory_bytes=256 * _MIB + 8 * _KIB * routes + 16 * sent_bytes,
        output_bytes=8 * _MIB + 4 * _KIB * routes + _KIB * servers + 8 * sent_bytes,
    )


async def run(
    template: Template,
    routing: Routing,
    setting: Setting,
    limits: Callable[[int, int, int], Limits] = limits_for,
) -> dict[str, str]:
    process = await _spawn()
    assert process.stdin and process.stdout
    wall_s: float = _START_S
    try:
        async with asyncio.timeout(wall_s) as deadline:
            servers = sent_bytes = 0
            for batch in _batches(routing):
                if isinstance(batch, Routes):
                    named = (key for route in batch.routes.values() for key in route.weights)
                    servers += sum(len(routing.endpoints.get(key, ())) for key in named)
                sent_bytes += await _send(process.stdin, batch)
            chosen = limits(len(routing.routes), servers, sent_bytes)
            await _send(process.stdin, Start(template, setting, chosen))
            wall_s = chosen.wall_s
            deadline.reschedule(asyncio.get_running_loop().time() + wall_s)
            files, error = await _receive(process.stdout)
            await process.wait()
    except TimeoutError:
        raise TemplateError(f"{template.name}: it was not rendered within {wall_s:g} s") from None
    except (asyncio.IncompleteReadError, ConnectionError):
        ending = await _ending(process)
        raise TemplateError(f"{template.name}: the process that rendered it {ending}") from None
    finally:
        await _end(process)
    if error:
        raise TemplateError(error)
    return files


async def _spawn() -> asyncio.subprocess.Process:
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    command = [sys.executable, "-I", "-S", boot.__file__, *filter(None, sys.path)]
    try:
        # Its standard error is dropped, since a traceback could show a key.
        return await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=nowhere, env={})
    except OSError as error:
        raise Unavailable(f"cannot start a process to render in: {error.strerror}") from None


def _batches(routing: Routing) -> Iterator[Routes | Services]:
    yield from map(Routes, _split(routing.routes))
    yield from map(Services, _split(routing.endpoints))


def _split(items: Mapping[str, _Value]) -> Iterator[dict[str, _Value]]:
    keys = list(items)
    for first in range(0, len(keys), _BATCH):
        yield {key: items[key] for key in keys[first : first + _BATCH]}


async def _send(stream: asyncio.StreamWriter, message: Routes | Services | Start) -> int:
    frame = framed(message)
    stream.write(frame)
    await stream.drain()
    return len(frame)


async def _receive(stream: asyncio.StreamReader) -> tuple[dict[str, str], str]:
    pieces: dict[str, list[str]] = {}
    decoder = msgspec.msgpack.Decoder(Piece | End)
    while True:
        length = int.from_bytes(await stream.readexactly(LENGTH_BYTES))
        match decoder.decode(await stream.readexactly(length)):
            case Piece(path, text):
                pieces.setdefault(path, []).append(text)
            case End(error):
                return {path: "".join(pieces.pop(path)) for path in list(pieces)}, error


async def _ending(process: asyncio.subprocess.Process) -> str:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _EXIT_S)
    status = process.returncode or 0
    return f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"


async def _end(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    # asyncio lets go of the pipes only once they have been read to their end.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), _EXIT_S)

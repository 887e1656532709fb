"""This module keeps a connection open to the runtime API of one HAProxy process."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from underway.core import Unavailable

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Connect = Callable[[Path], Awaitable[_Streams]]

_PROMPT = b"\n> "
_PAYLOAD_PROMPTS = b"+ "


class Control:
    """Only one caller may use the connection at a time. After a failure, the next call connects again."""

    def __init__(
        self, path: Path, connect: Connect = asyncio.open_unix_connection, reply_s: float = 1.0
    ) -> None:
        self.path = path
        self.connect = connect
        self._reply_s = reply_s
        self._streams: _Streams | None = None

    async def call(self, commands: Sequence[str], timeout_s: float | None = None) -> list[str]:
        """Send all of `commands` at once, and return a reply for each."""
        try:
            async with asyncio.timeout(timeout_s or self._reply_s):
                if self._streams is None or self._streams[0].at_eof():
                    self.close()
                    self._streams = await self.connect(self.path)
                    await _exchange(self._streams, ["prompt"])
                return await _exchange(self._streams, commands)
        except (OSError, EOFError, asyncio.LimitOverrunError) as error:
            self.close()
            raise Unavailable(f"HAProxy does not answer: {str(error) or 'timed out'}") from error
        except asyncio.CancelledError:
            # The replies that are still to come would be taken for those of the next call.
            self.close()
            raise

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None


def with_payload(command: str, payload: str) -> str:
    """Attach `payload` to `command`. Together they must fit in 16 KiB.

    The payload must have no empty line, which would end it.
    """
    return f"{command} <<\n{payload.strip()}\n"


async def _exchange(streams: _Streams, commands: Sequence[str]) -> list[str]:
    reader, writer = streams
    writer.write("".join(f"{command}\n" for command in commands).encode())
    replies = [(await reader.readuntil(_PROMPT))[: -len(_PROMPT)] for _ in commands]
    return [reply.lstrip(_PAYLOAD_PROMPTS).decode().strip() for reply in replies]

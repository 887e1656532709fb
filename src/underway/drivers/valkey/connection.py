"""This module sends batches of commands over one connection to Valkey."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from valkey.asyncio import Connection
from valkey.exceptions import ResponseError, ValkeyError

from underway.core import Refused, Unavailable
from underway.drivers.capabilities import Trust

Command = tuple[str | int, ...]

_ANSWER_S = 1.0


class _Connection(Connection):
    """This connection leaves error replies as they are.

    The library takes some, such as LOADING, for a broken connection.
    """

    def __init__(self, host: str, port: int, trust: Trust | None) -> None:
        # The library's own timeout would end an idle lifeline, and can swallow a cancellation.
        super().__init__(
            host=host, port=port, socket_timeout=None, decode_responses=True, lib_name=None, lib_version=None
        )
        self._parser.parse_error = ResponseError  # type: ignore[method-assign]
        self._tls = {"ssl": trust.context, "server_hostname": trust.name} if trust else {}

    def _connection_arguments(self) -> Mapping[str, Any]:
        # The library's own TLS would expect the pod's address in the certificate.
        return {**super()._connection_arguments(), **self._tls}


class Client:
    def __init__(self, host: str, port: int, trust: Trust | None = None) -> None:
        self._connection = _Connection(host, port, trust)

    @property
    def is_open(self) -> bool:
        return bool(self._connection.is_connected)

    async def open(self) -> None:
        try:
            async with asyncio.timeout(_ANSWER_S):
                await self._connection.connect()  # type: ignore[no-untyped-call]
        except (ValkeyError, OSError) as error:
            await self.close()
            raise Unavailable(
                f"the engine does not accept connections: {str(error) or 'timed out'}"
            ) from error

    async def send(self, commands: Sequence[Command], patience_s: float = _ANSWER_S) -> list[Any]:
        """Send the commands in one round trip. An error reply comes back as a `Refused` in its place."""
        if not self.is_open:
            raise Unavailable("the connection to the engine has ended")
        try:
            async with asyncio.timeout(patience_s):
                await self._connection.send_packed_command(self._connection.pack_commands(commands))
                return [await self._reply() for _ in commands]
        except (ValkeyError, OSError) as error:
            await self.close()
            raise Unavailable(f"the engine does not answer: {str(error) or 'timed out'}") from error

    async def ended(self) -> None:
        with contextlib.suppress(ValkeyError, OSError):
            while self._connection.is_connected:
                await self._connection.read_response()

    async def _reply(self) -> Any:
        try:
            return await self._connection.read_response()
        except ResponseError as error:
            return Refused(f"the engine answered: {error}")

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)


def require(replies: Sequence[Any]) -> None:
    for reply in replies:
        if isinstance(reply, Refused):
            raise reply

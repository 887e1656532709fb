"""Spares are connections to the next active that are opened just before a switchover.

Nothing is sent on them. They take the handshakes out of the clients' pause.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast

Dial = Callable[[Callable[[], asyncio.Protocol]], Awaitable[object]]


class Spares:
    def __init__(self, dial: Dial) -> None:
        self._dial = dial
        self._keepers: list[_Keeper] = []

    async def open(self) -> None:
        """Add one spare. It counts only after its dial, which closes even a made connection if cancelled."""
        keeper = _Keeper()
        await self._dial(lambda: keeper)
        self._keepers.append(keeper)

    def give(self, protocol: asyncio.Protocol) -> bool:
        """Connect the protocol by a spare. Return False if there is none."""
        while self._keepers:
            keeper = self._keepers.pop()
            if not (keeper.ended or keeper.transport.is_closing()):
                keeper.transport.set_protocol(protocol)
                protocol.connection_made(keeper.transport)
                return True
        return False

    def close(self) -> None:
        while self._keepers:
            if not (keeper := self._keepers.pop()).ended:
                keeper.transport.abort()


class _Keeper(asyncio.Protocol):
    def __init__(self) -> None:
        self.ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def eof_received(self) -> None:
        self.ended = True

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended = True

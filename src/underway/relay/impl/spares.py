"""Spares are connections to the next active that are opened just before a switchover.

Nothing is sent on them. They take the handshakes out of the clients' pause.
"""

import asyncio
from typing import cast


class Spares:
    def __init__(self) -> None:
        self._transports: set[asyncio.Transport] = set()

    def keeper(self) -> asyncio.Protocol:
        """Return the protocol for a new spare."""
        return _Keeper(self._transports)

    def give(self, protocol: asyncio.Protocol) -> bool:
        """Connect the protocol by a spare. Return False if there is none."""
        if not self._transports:
            return False
        transport = self._transports.pop()
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
        return True

    def close(self) -> None:
        while self._transports:
            self._transports.pop().abort()


class _Keeper(asyncio.Protocol):
    def __init__(self, transports: set[asyncio.Transport]) -> None:
        self._transports = transports
        self._transport: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transports.add(self._transport)

    def eof_received(self) -> None:
        self._transports.discard(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transports.discard(self._transport)

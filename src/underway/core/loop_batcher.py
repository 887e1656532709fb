"""This module keeps each turn of the event loop short when many calls fall due together."""

import asyncio
from collections import deque
from collections.abc import Callable


class LoopBatcher:
    """Only a few calls begin in each turn.

    Otherwise the first one's time limit would run while all the others begin.
    """

    def __init__(self, per_turn: int) -> None:
        self._per_turn = per_turn
        self._waiting: deque[Callable[[], None]] = deque()

    def soon(self, call: Callable[[], None]) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._release)
        self._waiting.append(call)

    async def turn(self) -> None:
        come = asyncio.Event()
        self.soon(come.set)
        await come.wait()

    def _release(self) -> None:
        due = [self._waiting.popleft() for _ in range(min(self._per_turn, len(self._waiting)))]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._release)
        for call in due:
            call()

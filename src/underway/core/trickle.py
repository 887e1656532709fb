"""Keeps each turn of the event loop short while many tasks fall due together."""

import asyncio


class Trickle:
    """Otherwise the first task's time limit would run while all the others begin."""

    def __init__(self, per_turn: int) -> None:
        self._places = asyncio.Semaphore(per_turn)

    async def turn(self) -> None:
        async with self._places:
            await asyncio.sleep(0)

"""This module reads objects afresh. Where many are asked for at once, one list serves them all."""

import asyncio
from collections.abc import Awaitable, Callable

from underway.core import Refused, Unavailable
from underway.core.kube.lanes import is_urgent

_SINGLY = 16
_URGENT_SINGLY = 256
"""A failover waits for no list, unless there are so many that the list is quicker."""


class Rereads:
    def __init__(
        self, read_one: Callable[[str], Awaitable[None]], read_all: Callable[[], Awaitable[None]]
    ) -> None:
        self._read_one = read_one
        self._read_all = read_all
        self._singles = 0
        self._listing = asyncio.Lock()
        self._begun = 0
        self._ended: tuple[int, Exception | None] = 0, None

    async def reread(self, name: str) -> None:
        """Read the object with an API call that begins after this method was called."""
        if self._singles < (_URGENT_SINGLY if is_urgent() else _SINGLY):
            self._singles += 1
            try:
                await self._read_one(name)
            finally:
                self._singles -= 1
        else:
            await self._share_a_list()

    async def _share_a_list(self) -> None:
        too_early = self._begun
        async with self._listing:
            if self._ended[0] <= too_early:
                self._begun += 1
                try:
                    await self._read_all()
                    self._ended = self._begun, None
                except (Unavailable, Refused) as error:
                    self._ended = self._begun, error
            if failure := self._ended[1]:
                raise type(failure)(*failure.args)

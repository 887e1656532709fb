"""This module lets tasks subscribe to changes."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K")


class Feed(Generic[K]):
    """A feed tells subscribers which keys changed. They read the present state themselves.

    A key waits at most once per subscriber, so a slow one costs no more memory than there are keys.
    """

    def __init__(self, present: Callable[[], Iterable[K]] = tuple) -> None:
        self._present = present
        self._subscribers: dict[asyncio.Event, OrderedDict[K, None]] = {}

    def publish(self, key: K) -> None:
        for arrived, waiting in self._subscribers.items():
            waiting[key] = None
            arrived.set()

    async def subscribe(self) -> AsyncGenerator[K, None]:
        """Yield every present key, then each key as it changes."""
        arrived = asyncio.Event()
        # Taking a plain dict's first key again and again costs the square of its size.
        waiting = self._subscribers[arrived] = OrderedDict.fromkeys(self._present())
        try:
            while True:
                while waiting:
                    yield waiting.popitem(last=False)[0]
                arrived.clear()
                await arrived.wait()
        finally:
            del self._subscribers[arrived]

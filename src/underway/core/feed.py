"""Subscriptions to what changed."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K")


class Feed(Generic[K]):
    """Tells subscribers which keys changed. They read the present state themselves.

    A key waits at most once per subscriber, so a slow one costs no more memory than there are keys.
    """

    def __init__(self, present: Callable[[], Iterable[K]] = tuple) -> None:
        self._present = present
        self._subscribers: dict[asyncio.Event, dict[K, None]] = {}

    def publish(self, key: K) -> None:
        for arrived, waiting in self._subscribers.items():
            waiting[key] = None
            arrived.set()

    async def subscribe(self) -> AsyncGenerator[K, None]:
        """Yield every present key, then each key as it changes."""
        arrived = asyncio.Event()
        waiting = self._subscribers[arrived] = dict.fromkeys(self._present())
        try:
            while True:
                while waiting:
                    key = next(iter(waiting))
                    del waiting[key]
                    yield key
                arrived.clear()
                await arrived.wait()
        finally:
            del self._subscribers[arrived]

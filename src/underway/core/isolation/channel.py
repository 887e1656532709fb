"""A channel is one end of the connection between a role and its resource operator.

Each end keeps the other's copy of its own state current, and may call it. A call returns only once that copy
shows its effect.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import msgspec

from underway.core import Unavailable, until_set
from underway.core.web import Answerer, Caller, Socket

Theirs = TypeVar("Theirs")
T = TypeVar("T")

_CALL_S = 10.0
_LOOK_S = 0.25


class Channel(Generic[Theirs]):
    def __init__(
        self,
        peer: str,
        theirs: type[Theirs],
        on_news: Callable[[], None],
        own: Callable[[], object],
        calls: Any = None,
        perform: Callable[[Any], Awaitable[object]] | None = None,
    ) -> None:
        """`perform` carries out the `calls` that the other end may make."""
        self._blank = theirs()
        self.theirs = self._blank
        """This is the other end's state. While the other end is away, it has its type's defaults."""
        self.present = False
        self.heard = asyncio.Event()
        self._peer = peer
        self._decoder = msgspec.msgpack.Decoder(theirs)
        self._on_news = on_news
        self._own = own
        self._calls = calls
        self._perform = perform
        self._caller: Caller[object] | None = None
        self._woken = asyncio.Event()

    def wake(self) -> None:
        """Tell the other end at once that our state has changed."""
        self._woken.set()

    async def call(self, call: object, within_s: float = _CALL_S) -> None:
        await self._ask(call, within_s)

    async def ask(self, call: object, answer: type[T]) -> T:
        return msgspec.msgpack.decode(await self._ask(call, _CALL_S), type=answer)

    async def _ask(self, call: object, within_s: float) -> msgspec.Raw:
        if self._caller is None:
            raise Unavailable(f"{self._peer} is not running")
        return await self._caller.ask(call, within_s)

    async def listen(self, socket: Socket) -> None:
        caller = self._caller = Caller(socket, self._peer)
        try:
            await caller.listen(self._take)
        finally:
            self._caller = None
            self.theirs, self.present = self._blank, False
            self._on_news()

    def _take(self, state: msgspec.Raw) -> None:
        self.theirs, self.present = self._decoder.decode(state), True
        self.heard.set()
        self._on_news()

    async def speak(self, socket: Socket) -> None:
        answerer, said = Answerer(socket), None

        async def tell() -> None:
            nonlocal said
            if (state := self._own()) != said:
                await answerer.notify(said := state)

        async def perform(call: object) -> object:
            try:
                return await self._perform(call) if self._perform else None
            finally:
                await tell()

        async def keep_telling() -> None:
            with contextlib.suppress(Unavailable):
                while True:
                    self._woken.clear()
                    await tell()
                    await until_set(self._woken, _LOOK_S)

        async with asyncio.TaskGroup() as tasks:
            telling = tasks.create_task(keep_telling())
            await answerer.serve(self._calls, perform)
            telling.cancel()

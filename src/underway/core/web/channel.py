"""This module makes typed calls over a WebSocket that is opened beforehand.

One end calls. The other answers, and may also send notices. What it sends arrives in order.
"""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Generic, TypeVar

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from underway.core import Refused, Unavailable
from underway.core.web.tls import Certified
from underway.core.web.token import Token

Call = TypeVar("Call")
Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

_HEARTBEAT_S = 3.0
_CONNECT_S = 4.0
_CALLS_IN_FLIGHT = 4096
_CALLS_PER_TURN = 32
_LARGEST_MESSAGE = 32 << 20


class _Request(msgspec.Struct, array_like=True):
    number: int
    call: msgspec.Raw


class _Message(msgspec.Struct, omit_defaults=True):
    notice: msgspec.Raw = msgspec.Raw()
    answers: int | None = None
    refused: str | None = None
    failed: str | None = None


async def accept(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        heartbeat=_HEARTBEAT_S, compress=False, timeout=0.5, max_msg_size=_LARGEST_MESSAGE
    )
    await socket.prepare(request)
    return socket


@contextlib.asynccontextmanager
async def dial(url: str, proof: Token | Certified) -> AsyncIterator[Socket]:
    shown = _shown(url, proof)
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=_CONNECT_S, sock_connect=1)
    ) as session:
        try:
            socket = await session.ws_connect(
                url,
                heartbeat=_HEARTBEAT_S,
                timeout=aiohttp.ClientWSTimeout(ws_close=0.5),
                **shown,
            )
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, aiohttp.WSServerHandshakeError) and error.status == 403:
                raise Refused(f"{url} does not accept this identity") from error
            raise Unavailable(f"cannot connect to {url}: {str(error) or 'timed out'}") from error
        async with socket:
            yield socket


def _shown(url: str, proof: Token | Certified) -> dict[str, Any]:
    if isinstance(proof, Certified):
        return {"ssl": proof.tls, "server_hostname": proof.peer_name}
    checks = _shown(url, proof.tls.peer(URL(url).host or "")) if proof.tls else {}
    return checks | {"headers": proof.headers()}


class Caller(Generic[Call]):
    def __init__(self, socket: Socket, peer: str) -> None:
        self._socket = socket
        self._peer = peer
        self._numbers = itertools.count(step=2)
        """Questions get odd numbers, so that even a late answer to one is not taken for a notice."""
        self._waiting: dict[int, asyncio.Future[_Message]] = {}

    async def call(self, call: Call, timeout_s: float) -> None:
        """Return once the other end has done the call, and any notice in its answer has been taken in."""
        await self._exchange(next(self._numbers), call, timeout_s)

    async def ask(self, call: Call, timeout_s: float) -> msgspec.Raw:
        """Return the notice in the answer. Only the caller gets it, and the listener does not."""
        return await self._exchange(next(self._numbers) + 1, call, timeout_s)

    async def _exchange(self, number: int, call: Call, timeout_s: float) -> msgspec.Raw:
        answer: asyncio.Future[_Message] = asyncio.get_running_loop().create_future()
        self._waiting[number] = answer
        try:
            async with asyncio.timeout(timeout_s):
                await _send(self._socket, _Request(number, _raw(call)))
                message = await answer
        except TimeoutError:
            raise Unavailable(f"{self._peer} did not answer within {timeout_s:g} s") from None
        finally:
            del self._waiting[number]
        if message.refused is not None:
            raise Refused(message.refused)
        if message.failed is not None:
            raise Unavailable(message.failed)
        return message.notice

    async def listen(self, take_notice: Callable[[msgspec.Raw], None] = lambda _: None) -> None:
        """Receive until the connection ends."""
        try:
            async for message in _receive(self._socket, _Message):
                if message.notice and (message.answers or 0) % 2 == 0:
                    take_notice(message.notice)
                if (answer := self._waiting.get(message.answers)) and not answer.done():
                    answer.set_result(message)
        finally:
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(_Message(failed=f"the connection to {self._peer} has ended"))

    async def close(self) -> None:
        await self._socket.close()


class Answerer:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket

    async def notify(self, notice: object) -> None:
        await _send(self._socket, _Message(notice=_raw(notice)))

    async def serve(self, calls: Any, perform: Callable[[Any], Awaitable[object]]) -> None:
        """Perform `calls` side by side until the connection ends. A result goes back as a notice."""
        decoder = msgspec.msgpack.Decoder(calls)
        tasks: set[asyncio.Task[None]] = set()
        begun = itertools.count(1)
        try:
            async for request in _receive(self._socket, _Request):
                if len(tasks) >= _CALLS_IN_FLIGHT:
                    await _send(
                        self._socket, _Message(answers=request.number, failed="too many calls in flight")
                    )
                    continue
                task = asyncio.create_task(self._answer(request, decoder, perform))
                tasks.add(task)
                task.add_done_callback(tasks.discard)
                # Thousands may come at once, and must not all begin in one turn of the event loop.
                if next(begun) % _CALLS_PER_TURN == 0:
                    await asyncio.sleep(0)
        finally:
            for task in tasks:
                task.cancel()

    async def _answer(
        self,
        request: _Request,
        decoder: msgspec.msgpack.Decoder[Any],
        perform: Callable[[Any], Awaitable[object]],
    ) -> None:
        message = _Message(answers=request.number)
        try:
            if (result := await perform(_understand(decoder, request.call))) is not None:
                message.notice = _raw(result)
        except Refused as error:
            message.refused = str(error)
        except Unavailable as error:
            message.failed = str(error)
        except Exception as error:
            logging.getLogger("channel").exception("a call crashed")
            message.failed = f"the call crashed with {type(error).__name__}"
        with contextlib.suppress(Unavailable):
            await _send(self._socket, message)


def _understand(decoder: msgspec.msgpack.Decoder[Any], call: msgspec.Raw) -> Any:
    try:
        return decoder.decode(call)
    except msgspec.ValidationError as error:
        raise Refused(f"this version does not understand the call: {error}") from error


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(value))


async def _send(socket: Socket, message: object) -> None:
    try:
        await socket.send_bytes(msgspec.msgpack.encode(message))
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable("the connection has ended") from error


async def _receive(socket: Socket, type_: type[Any]) -> AsyncIterator[Any]:
    decoder = msgspec.msgpack.Decoder(type_)
    while True:
        try:
            frame = await socket.receive()
        except (aiohttp.ClientError, OSError):
            # aiohttp has tried to answer a ping on a connection that has ended.
            return
        if frame.type is not aiohttp.WSMsgType.BINARY:
            return
        yield decoder.decode(frame.data)

"""This module reads requests and writes answers in JSON, with our two kinds of failure as status codes."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
from aiohttp import web

from underway.core import Refused, Unavailable

T = TypeVar("T")


async def body_of(request: web.Request, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=type_)
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def answer(work: Callable[[], Awaitable[object]]) -> web.Response:
    try:
        return web.Response(body=msgspec.json.encode(await work()), content_type="application/json")
    except Refused as error:
        return web.Response(status=409, text=str(error))
    except Unavailable as error:
        return web.Response(status=503, text=str(error))

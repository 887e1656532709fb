"""Tasks that last as long as a block."""

import asyncio
import contextlib


async def forever():
    await asyncio.Event().wait()


async def cancel(task):
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task


@contextlib.asynccontextmanager
async def background(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        await cancel(task)


async def collect(source, into):
    async for each in source:
        into.append(each)

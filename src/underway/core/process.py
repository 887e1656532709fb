"""The start and end of a long-running process."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Awaitable, Callable


def run_process(main: Callable[[], Awaitable[object]]) -> None:
    """Run `main` until it returns, or until SIGTERM or SIGINT cancels it."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    # Keeps the collector off the imported modules: a full pass would show in a switchover's pause.
    gc.freeze()
    gc.set_threshold(5000)
    asyncio.run(_until_signalled(main))


async def _until_signalled(main: Callable[[], Awaitable[object]]) -> None:
    task = asyncio.ensure_future(main())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task

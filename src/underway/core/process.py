"""This module starts and ends a long-running process."""

import asyncio
import contextlib
import gc
import resource
import signal
import sys
from collections.abc import Awaitable, Callable

from underway.core.logs import leave_last_words, start_logging


def run_process(
    main: Callable[[], Awaitable[object]], loop: Callable[[], asyncio.AbstractEventLoop] | None = None
) -> None:
    """Run `main` until it returns, or until SIGTERM or SIGINT cancels it. `main` may exit with a message."""
    start_logging()
    # Keep the collector off the imported modules: a full pass would show in a switchover's pause.
    gc.freeze()
    gc.set_threshold(5000)
    try:
        with asyncio.Runner(loop_factory=loop) as runner:
            runner.run(_until_signalled(main))
    except SystemExit as end:
        if not isinstance(end.code, str):
            raise
        leave_last_words("process", end.code)
        sys.exit(1)


def allow_all_files() -> None:
    """Raise the soft open-file limit to the hard one. A container may start with only 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


async def _until_signalled(main: Callable[[], Awaitable[object]]) -> None:
    task = asyncio.ensure_future(main())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task

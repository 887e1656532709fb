"""Calls to the API server wait their turn here, so that a failover never queues behind a rollout.

The HTTP client's own queue has no order of urgency, and a call's time would run out in it.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

PROMPT_CALLS = 12
UNHURRIED_CALLS = 3

_unhurried = ContextVar("unhurried", default=False)


@contextlib.contextmanager
def unhurried() -> Iterator[None]:
    """For work that no client waits on. It covers this task's calls, and those of tasks that it starts."""
    mark = _unhurried.set(True)
    try:
        yield
    finally:
        _unhurried.reset(mark)


class Lanes:
    def __init__(self) -> None:
        self._prompt = asyncio.Semaphore(PROMPT_CALLS)
        self._unhurried = asyncio.Semaphore(UNHURRIED_CALLS)

    def turn(self) -> asyncio.Semaphore:
        """Each call ahead has a time limit, and so this wait has one."""
        return self._unhurried if _unhurried.get() else self._prompt

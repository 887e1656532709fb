"""Calls to the API server wait their turn here, so that a failover never queues behind a rollout.

The HTTP client's own queue has no order of urgency, and a call's time would run out in it.
"""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Literal

PROMPT_CALLS = 12
UNHURRIED_CALLS = 2

_HUSH_S = 0.4
"""The hush lasts about as long as a failover takes after a crash."""

_Haste = Literal["unhurried", "prompt", "urgent"]
_haste: ContextVar[_Haste] = ContextVar("haste", default="prompt")


def unhurried() -> AbstractContextManager[None]:
    """Mark work that no client waits on. The mark covers this task's calls, and its new tasks' calls."""
    return _marked("unhurried")


def urgent() -> AbstractContextManager[None]:
    """Mark a failover's calls. Unhurried calls then leave the API server to the failover for a moment."""
    return _marked("urgent")


def is_urgent() -> bool:
    return _haste.get() == "urgent"


@contextlib.contextmanager
def _marked(haste: _Haste) -> Iterator[None]:
    mark = _haste.set(haste)
    try:
        yield
    finally:
        _haste.reset(mark)


class Lanes:
    def __init__(self) -> None:
        self._prompt = asyncio.Semaphore(PROMPT_CALLS)
        self._unhurried = asyncio.Semaphore(UNHURRIED_CALLS)
        self._hushed_until = -math.inf

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for a free slot. The wait is bounded, because each call ahead has a time limit."""
        haste, now = _haste.get(), asyncio.get_running_loop().time
        if haste == "urgent":
            self._hushed_until = now() + _HUSH_S
        async with self._unhurried if haste == "unhurried" else self._prompt:
            if haste == "unhurried" and (left_s := self._hushed_until - now()) > 0:
                await asyncio.sleep(left_s)
            yield

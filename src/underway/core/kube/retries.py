"""An operator's turn that fails is reported, and is tried again after a backoff."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from underway.core import Backoff, Refused, Unavailable
from underway.core.kube.interface import Conflict


class Retries(Backoff):
    @contextlib.asynccontextmanager
    async def reporting(self, report: Callable[[Exception], Awaitable[object]]) -> AsyncIterator[None]:
        """Report a failure of the block, and wait until the next try is due. A conflict is not reported."""
        try:
            yield
        except (Unavailable, Refused) as error:
            if not isinstance(error, Conflict):
                with contextlib.suppress(Unavailable, Refused):
                    await report(error)
            await asyncio.sleep(self.next_s())

"""This module removes our finalizers when a namespace is deleted with Underway still in it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable

from underway.api import Kind, Object, names
from underway.core import Refused, Unavailable
from underway.core.kube.builtin import NAMESPACE
from underway.core.kube.changes import holding
from underway.core.kube.interface import Conflict, Kube, NotFound

_LOOK_S = 1.0
_LEAVE_S = 12.0
"""`_LOOK_S` and `_LEAVE_S` together fit into a pod's grace period."""
_TRIES = 10


@contextlib.asynccontextmanager
async def if_namespace_goes(kube: Kube, leave: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `leave` after the block, if the namespace is being deleted by then.

    Kubernetes ends a namespace's pods before it takes their rights, and starts no others. So this is
    the last chance to remove a finalizer, and no role is left that would put it back.
    """
    try:
        yield
    finally:
        if await _going(kube):
            log = logging.getLogger("namespace")
            log.warning("%s is being deleted without an uninstall; letting it go", kube.namespace)
            try:
                async with asyncio.timeout(_LEAVE_S):
                    await leave()
            except (Unavailable, Refused, TimeoutError) as error:
                log.warning("`underway leave hub --force` must do the rest: %s", str(error) or "timed out")


async def _going(kube: Kube) -> bool:
    with contextlib.suppress(Unavailable, Refused, TimeoutError):
        async with asyncio.timeout(_LOOK_S):
            namespace = await kube.get(NAMESPACE, kube.namespace)
            return namespace is not None and namespace.deleting
    return False


async def let_all_go(kube: Kube, kind: Kind[Object]) -> None:
    await asyncio.gather(*(_release(kube, kind, each.name, each) for each in await kube.list(kind)))


async def let_go(kube: Kube, kind: Kind[Object], name: str) -> None:
    """Remove our finalizer, and no other."""
    await _release(kube, kind, name, await kube.get(kind, name))


async def _release(kube: Kube, kind: Kind[Object], name: str, found: Object | None) -> None:
    for _ in range(_TRIES):
        if found is None or names.FINALIZER not in found.metadata.finalizers:
            return
        with contextlib.suppress(Conflict, NotFound):
            await kube.patch(kind, name, holding(found, False))
            return
        found = await kube.get(kind, name)
    raise Conflict(f"{kind.name} {name} keeps changing; try again")

"""This module holds what the commands that add and remove clusters share."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from underway.api import CLUSTER, Cluster, ClusterState
from underway.cli.installation import Installation, installation
from underway.cli.options import Options
from underway.cli.text import printable
from underway.core import Refused, Unavailable
from underway.core.kube import Kube

_POLL_S = 0.25
_CONNECTED = "Connected", "Leaving", "Terminating", "NoAddress", "NoRouter", "NoCertificate"


@contextlib.asynccontextmanager
async def member_of(hub: Installation, context: str | None, options: Options) -> AsyncIterator[Kube]:
    async with installation(replace(options, context=context, namespace=hub.kube.namespace)) as member:
        yield member.kube


async def registered(hub: Installation, name: str) -> Cluster:
    await hub.topology()
    known = {each.name: each for each in await hub.kube.list(CLUSTER)}
    if name not in known:
        raise Refused(f"there is no member cluster {name!r}; there is: {', '.join(known) or 'none'}")
    return known[name]


def is_connected(cluster: Cluster) -> bool:
    ready = cluster.status.condition("Ready")
    return ready is not None and ready.reason in _CONNECTED


async def set_state(hub: Installation, name: str, state: ClusterState) -> None:
    await hub.kube.patch(CLUSTER, name, {"spec": {"state": state}})


async def until(why_not: Callable[[], Awaitable[str | None]], timeout_s: float) -> None:
    deadline, said = asyncio.get_running_loop().time() + timeout_s, None
    while why := await why_not():
        if why != said:
            print(printable(said := why), file=sys.stderr)
        if asyncio.get_running_loop().time() >= deadline:
            raise Unavailable(
                f"not done after {timeout_s:g} s, and the same command goes on from here: {why}"
            )
        await asyncio.sleep(_POLL_S)

"""This module has the engines close the idle sessions that come through a router which is leaving.

HAProxy cannot tell an idle session from a long query, and may not even see inside its TLS.
"""

import asyncio
import contextlib

from underway.agent.engine import EngineResourceOperator
from underway.api import names
from underway.core import Refused, Unavailable
from underway.router import Routers

_LOOK_S = 0.5
_REDIAL_S = 2.0
"""The pools of other clusters get this long to leave the router's gateway unnoticed."""
_ENGINES_AT_ONCE = 16


async def close_idle_sessions(engines: EngineResourceOperator, routers: Routers) -> None:
    clock, turns = asyncio.get_running_loop().time, asyncio.Semaphore(_ENGINES_AT_ONCE)
    since: dict[str, float] = {}
    done: set[str] = set()
    before: list[str] = []

    async def close(engine: str, hosts: list[str]) -> None:
        with contextlib.suppress(Unavailable, Refused):
            async with turns:
                # The relay closes its own sessions, and knows better when it may.
                if routers.relays(names.subdomain_of(engine)) or not await engines.close_idle(engine, hosts):
                    done.add(engine)

    while True:
        await asyncio.sleep(_LOOK_S)
        since = {host: since.get(host, clock()) for host in routers.leaving_hosts()}
        hosts = sorted(host for host, at in since.items() if clock() - at >= _REDIAL_S)
        if hosts != before:
            done.clear()
        if before := hosts:
            await asyncio.gather(*(close(each, hosts) for each in engines.names() if each not in done))

"""This module lets a replica that does not lead see which engines have ended or become unreachable lately.

It may not log in, since a new session ends the leader's. So it keeps an idle connection to each engine,
which breaks when the engine's process ends. That only says where to look first, and no decision rests on it.
"""

import asyncio
import contextlib
import random
import socket
from collections.abc import AsyncIterator, Callable
from functools import partial

from underway.agent.engine.impl.children import pod_name
from underway.api import Engine
from underway.core import Backoff, Clock, Feed, LoopBatcher, Supervisor
from underway.core.kube import Pod, Store
from underway.drivers import Drivers

_LATELY_S = 30.0
_KEPT_S = 40.0
"""A connection is replaced after this time at most. PostgreSQL would end it after a minute."""
_CONNECT_S = 1.5


class Lookout:
    def __init__(self, drivers: Drivers, clock: Clock, kept_s: float = _KEPT_S) -> None:
        self._kept_s = kept_s
        self._drivers = drivers
        self._clock = clock
        self._broken_at: dict[str, float] = {}
        self._feed = Feed(self._broken_lately)
        self._dials = LoopBatcher(per_turn=8)

    def suspects(self) -> AsyncIterator[str]:
        """Yield the engines whose connections have broken lately, the latest last, and then each new one."""
        return self._feed.subscribe()

    async def run(self, engines: Store[Engine], pods: Store[Pod]) -> None:
        def address(name: str) -> tuple[str, int] | None:
            engine, pod = engines.get(name), pods.get(pod_name(name))
            return (pod.status.pod_ip, self._port(engine)) if engine and pod and pod.status.pod_ip else None

        watched: set[str] = set()
        async with Supervisor() as supervisor:
            async for name in engines.changes():
                if engines.get(name) is None and name in watched:
                    watched.remove(name)
                    await supervisor.stop(name)
                    self._broken_at.pop(name, None)
                elif engines.get(name) and name not in watched:
                    watched.add(name)
                    supervisor.start(name, partial(self._watch, name, partial(address, name)))

    def _port(self, engine: Engine) -> int:
        # The contract makes a custom engine bear an idle connection only on its control port.
        custom = engine.spec.custom
        return custom.control_port if custom else self._drivers[engine.spec.driver].port(engine.spec)

    def _broken_lately(self) -> list[str]:
        since = self._clock.now() - _LATELY_S
        return sorted(
            (name for name, at in self._broken_at.items() if at > since), key=self._broken_at.__getitem__
        )

    async def _watch(self, name: str, address: Callable[[], tuple[str, int] | None]) -> None:
        backoff = Backoff(first_s=0.5, cap_s=_LATELY_S / 3, steady_s=_LATELY_S)
        while True:
            if found := address():
                with contextlib.suppress(OSError):
                    await self._until_broken(found)
            self._broken_at[name] = self._clock.now()
            self._feed.publish(name)
            await asyncio.sleep(backoff.next_s())

    async def _until_broken(self, address: tuple[str, int]) -> None:
        line = await self._dial(address)
        try:
            while not (await asyncio.wait([line.broken], timeout=self._kept_s * random.uniform(0.5, 1)))[0]:
                # The new one is there before the old one goes, so that no restart falls between them.
                old, line = line, await self._dial(address)
                old.close()
                if old.broken.done():
                    return
        finally:
            line.close()

    async def _dial(self, address: tuple[str, int]) -> "_Line":
        await self._dials.turn()
        async with asyncio.timeout(_CONNECT_S):
            transport, line = await asyncio.get_running_loop().create_connection(_Line, *address)
        # The kernel then ends the connection within 2 s of the death of the engine's node.
        end = transport.get_extra_info("socket")
        end.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT:
            end.setsockopt(socket.IPPROTO_TCP, option, 1)
        return line


class _Line(asyncio.Protocol):
    """A line sends nothing, and drops whatever it gets."""

    def __init__(self) -> None:
        self.broken: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.close = transport.close

    def connection_lost(self, _: Exception | None) -> None:
        self.broken.set_result(None)

"""This module looks up the IP addresses of the peers' hosts in the background."""

import asyncio
import logging
import socket
from collections.abc import Callable, Set
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import ip_address
from typing import NoReturn

from underway.api import names
from underway.core import Backoff, Supervisor

_REFRESH_S = 5.0


class Resolver:
    """Use a Resolver in `async with`. Each name has a task and a thread, so a hung lookup delays no other."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._log = logging.getLogger("gateway")
        self._answers: dict[str, str | None] = {}
        self._lookups = Supervisor()
        # There are two threads for each cluster, since a thread can outlast the peer that it was asking for.
        self._threads = ThreadPoolExecutor(2 * names.MAX_CLUSTERS, "resolver")

    async def __aenter__(self) -> "Resolver":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await self._lookups.stop(*self._answers)

    def ip_of(self, host: str) -> str | None:
        """Return the last IP address that was found for the host, if there ever was one."""
        return host if _is_ip(host) else self._answers.get(host)

    async def watch_only(self, hosts: Set[str]) -> None:
        gone = self._answers.keys() - hosts
        for host in gone:
            del self._answers[host]
        await self._lookups.stop(*gone)
        for host in hosts - self._answers.keys():
            if not _is_ip(host):
                self._answers[host] = None
                self._lookups.start(host, partial(self._watch, host))

    async def _watch(self, host: str) -> NoReturn:
        backoff = Backoff(first_s=0.25, cap_s=_REFRESH_S)
        failing = False
        while True:
            try:
                ip = await asyncio.get_running_loop().run_in_executor(self._threads, _look_up, host)
            except (OSError, ValueError) as error:
                if not failing:
                    self._log.warning("cannot resolve %s: %s", host, error)
                failing = True
                await asyncio.sleep(backoff.next_s())
                continue
            failing = False
            backoff.reset()
            if ip != self._answers[host]:
                self._answers[host] = ip
                self._changed()
            await asyncio.sleep(_REFRESH_S)


def _look_up(host: str) -> str:
    # The system puts the addresses that it has a route to first.
    ip = ip_address(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][4][0])
    if ip.is_unspecified or "%" in str(ip):
        raise ValueError(f"{ip} is no address to dial")
    return str(ip)


def _is_ip(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True

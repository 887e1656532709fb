"""This module has an executor serve one kind for as long as that kind's real controller is absent."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from underway.api import Kind, Object, names
from underway.core import Backoff, Refused, Supervisor, Unavailable, until_set
from underway.core.kube import CRD, Conflict, Kube, Manifest, full_name
from underway.releases.controllers import Installed, find_controllers

_LOOK_EVERY_S = 15


class StandIn:
    """A stand-in runs an executor while the real controller is absent, and stops it when that comes."""

    def __init__(self, everywhere: Kube, kind: Kind[Object], is_served: Callable[[Installed], bool]) -> None:
        self._everywhere = everywhere
        self._kind = kind
        self._is_served = is_served
        self._look_now = asyncio.Event()
        self._log = logging.getLogger("executors")

    async def run(self, serve: Callable[[], Awaitable[None]]) -> NoReturn:
        while True:
            await self._until(ours=True)
            self._log.info("serving %ss", self._kind.name)
            async with Supervisor() as supervisor:
                supervisor.start(self._kind.plural, serve)
                await self._until(ours=False)
            self._log.info("leaving %ss to their real controller", self._kind.name)

    async def confirm(self) -> None:
        """Raise `Refused` if the real controller has come.

        Call this before each Job, so that nothing gets a second Job in the time between two looks.
        """
        if self._is_served(await find_controllers(self._everywhere)):
            self._look_now.set()
            raise Refused(f"{self._kind.name}s have their real controller now")

    async def _until(self, ours: bool) -> None:
        backoff = Backoff(cap_s=2)
        while True:
            self._look_now.clear()
            try:
                if await self._look() == ours:
                    return
                wait_s: float = _LOOK_EVERY_S
            except (Unavailable, Refused) as error:
                self._log.warning("cannot tell who serves %ss: %s", self._kind.name, error)
                wait_s = backoff.next_s()
            await until_set(self._look_now, wait_s)

    async def _look(self) -> bool:
        if self._is_served(await find_controllers(self._everywhere)):
            return False
        crd = _minimal_crd(self._kind)
        if not await self._everywhere.get(CRD, full_name("", crd["metadata"]["name"])):
            with contextlib.suppress(Conflict):
                await self._everywhere.create(CRD, crd)
        return True


def _minimal_crd(kind: Kind[Object]) -> Manifest:
    """Return a CRD that takes any field, and so never needs an update.

    The executor itself names any field that it does not cover.
    """
    group, version = kind.api_version.split("/")
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": anything, "status": anything}}
    return {
        "metadata": {"name": f"{kind.plural}.{group}", "labels": names.MANAGED_BY},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }

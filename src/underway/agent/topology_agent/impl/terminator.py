"""This module holds a finalizer on the agent's own Deployment, and cleans up once that is being deleted.

The deletion mark is the only state, so a restart goes on from it, and the end of a pod begins nothing.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from underway.agent.binding import BindingOperator
from underway.agent.engine import EngineResourceOperator
from underway.api import names
from underway.core import Termination, Unavailable, WorkQueue
from underway.core.kube import Store, Workload, holding
from underway.router import Routers

_ROLE = "topology-agent"
_RECHECK_S = 0.2
_RELEASE_S = 1.0

_log = logging.getLogger(_ROLE)


def termination_of(deployments: Store[Workload]) -> Termination:
    """Return the agent's termination, already begun if its Deployment is going.

    Call this before any role starts, so that none creates anything after a restart.
    """
    termination = Termination()
    if (own := deployments.get(names.AGENT)) is None or own.deleting:
        termination.begin()
    return termination


@dataclass(frozen=True)
class Terminator:
    deployments: Store[Workload]
    termination: Termination
    engines: EngineResourceOperator
    bindings: BindingOperator
    routers: Routers
    wind_down: Callable[[], Awaitable[str]]

    async def run(self) -> None:
        await WorkQueue(_ROLE, self._reconcile, workers=1).run(self.deployments.changes())

    async def _reconcile(self, name: str) -> None:
        if name != names.AGENT:
            return
        if (own := self.deployments.get(name)) is None:
            self.termination.begin()
            return
        held = names.FINALIZER in own.metadata.finalizers
        if own.deleting:
            self.termination.begin()
            if held:
                await self._end_release()
                await self._clean_up()
                await self.deployments.patch(name, holding(self.deployments.get(name) or own, False))
        elif not held:
            await self.deployments.patch(name, holding(own, True))

    async def _end_release(self) -> None:
        """Wind down a release's work, since nobody else would give its node back.

        The deadlines of the release's Job and chart bound the wait.
        """
        said = ""
        while (wait := await self.wind_down()) and self._held():
            if wait != said:
                _log.info("terminating; %s", said := wait)
            await asyncio.sleep(_RELEASE_S)

    async def _clean_up(self) -> None:
        """Wait until the engines have gone, then withdraw the Bindings and clear the routers.

        The masters take the engines away, since only they can move an active. Without the masters, the wait
        goes on.
        """
        said = None
        while (left := sorted(self.engines.names())) and self._held():
            if left != said:
                _log.info("terminating; waiting for the masters to remove %s", ", ".join(said := left))
            await asyncio.sleep(_RECHECK_S)
        if not self._held():
            raise Unavailable("someone else has let the Deployment go")
        await self.bindings.withdraw_all()
        await self.routers.clear()
        _log.info("terminated; volumes and credentials stay")

    def _held(self) -> bool:
        own = self.deployments.get(names.AGENT)
        return own is not None and names.FINALIZER in own.metadata.finalizers

"""This module runs each role of an engine in a Deployment. The agent relays messages between them."""

from collections.abc import Callable

from underway.agent.engine.impl import health_checker, pod_monitor, runner
from underway.agent.engine.impl.isolated.messages import Request, RoleInput, RoleStatus
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine
from underway.core import Termination
from underway.core.isolation import Channel, Owner, RoleLocks, RoleWorkloads

ROLES = runner.ROLE, pod_monitor.ROLE, health_checker.ROLE


class IsolatedRoleSet:
    def __init__(
        self,
        name: str,
        control: Control,
        locks: RoleLocks,
        workloads: RoleWorkloads,
        termination: Termination,
        on_news: Callable[[], None],
    ) -> None:
        self._control = control
        self._locks = locks
        self._workloads = workloads
        self._termination = termination
        self._on_news = on_news
        given: list[Callable[[], RoleInput]] = [
            self._for_operator,
            RoleInput,
            lambda: RoleInput(control=control.view()),
        ]
        self._channels = {
            f"{role}-{name}": Channel(f"{role}-{name}", RoleStatus, self._hear, own, Request, self._perform)
            for role, own in zip(ROLES, given, strict=True)
        }
        self._operator, self._monitor, self._health = self._channels.values()
        for lock, channel in self._channels.items():
            locks.offer(lock, channel)
        self.removed = False

    @property
    def ailments(self) -> tuple[str, ...]:
        return self._operator.theirs.ailments

    @property
    def absent(self) -> tuple[str, ...]:
        return tuple(lock for lock, channel in self._channels.items() if not channel.present)

    def wake(self) -> None:
        self._operator.wake()

    async def tend(self, engine: Engine) -> None:
        wanted = {f"{role}-{engine.name}": (1, [role, engine.name]) for role in ROLES}
        await self._workloads.match(Owner(engine.name, ENGINE.reference(engine)), wanted)

    async def stop(self) -> None:
        """Withdraw the roles' locks. Their Deployments stay, since the next leader wants them too."""
        await self._locks.withdraw(*self._channels)

    def _hear(self) -> None:
        self.removed = self.removed or self._operator.theirs.removed
        self.wake()
        self._on_news()

    def _for_operator(self) -> RoleInput:
        return RoleInput(
            control=self._control.view(),
            pods=self._monitor.theirs.pods,
            ailments=self._health.theirs.ailments,
            terminating=self._termination.begun,
        )

    async def _perform(self, request: Request) -> object:
        control = self._control
        work = {
            "probe": control.probe_now,
            "vitals": control.vitals,
            "slowest": control.take_slowest_s,
            "stop": control.stop,
        }
        return await work[request]()

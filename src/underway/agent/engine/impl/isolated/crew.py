"""The roles of one engine, each in a Deployment. The agent carries what they tell each other."""

from collections.abc import Callable

from underway.agent.engine.impl import health_checker, pod_monitor, runner
from underway.agent.engine.impl.isolated.messages import Given, Request, Said
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine
from underway.core import Termination
from underway.core.isolation import End, Owner, RoleWorkloads, Seats

ROLES = runner.ROLE, pod_monitor.ROLE, health_checker.ROLE


class IsolatedCrew:
    def __init__(
        self,
        name: str,
        control: Control,
        seats: Seats,
        workloads: RoleWorkloads,
        termination: Termination,
        on_news: Callable[[], None],
    ) -> None:
        self._control = control
        self._seats = seats
        self._workloads = workloads
        self._termination = termination
        self._on_news = on_news
        given: list[Callable[[], Given]] = [self._for_operator, Given, lambda: Given(control=control.view())]
        self._ends = {
            f"{role}-{name}": End(f"{role}-{name}", Said, self._hear, own, Request, self._perform)
            for role, own in zip(ROLES, given, strict=True)
        }
        self._operator, self._monitor, self._health = self._ends.values()
        for seat, end in self._ends.items():
            seats.offer(seat, end)
        self.removed = False

    @property
    def ailments(self) -> tuple[str, ...]:
        return (self._operator.theirs or Said()).ailments

    @property
    def absent(self) -> tuple[str, ...]:
        return tuple(seat for seat, end in self._ends.items() if end.theirs is None)

    def wake(self) -> None:
        self._operator.wake()

    async def tend(self, engine: Engine) -> None:
        wanted = {f"{role}-{engine.name}": (1, [role, engine.name]) for role in ROLES}
        await self._workloads.match(Owner(engine.name, ENGINE.reference(engine)), wanted)

    async def stop(self) -> None:
        """Its Deployments stay, since the next leader wants them too."""
        await self._seats.withdraw(*self._ends)

    def _hear(self) -> None:
        self.removed = self.removed or (self._operator.theirs or Said()).removed
        self.wake()
        self._on_news()

    def _for_operator(self) -> Given:
        return Given(
            control=self._control.view(),
            pods=(self._monitor.theirs or Said()).pods,
            ailments=(self._health.theirs or Said()).ailments,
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

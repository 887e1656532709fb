"""This module asks an engine's companions for their positions, which the subdomain-health-checker judges."""

import asyncio

from underway.agent.engine.impl import children
from underway.agent.engine.impl.control import EngineControl
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.pod_states import main_runs
from underway.api import Component, Engine
from underway.core import Pace, Refused, Unavailable
from underway.drivers import ComponentPosition

_EVERY = Pace(shortest_s=1.0, longest_s=5.0, items_per_s=200)


class PositionReader:
    def __init__(self, name: str, control: EngineControl, deps: Dependencies) -> None:
        self._name = name
        self._control = control
        self._deps = deps
        self.positions: tuple[ComponentPosition, ...] = ()

    async def run(self) -> None:
        engine = self._deps.engines.get(self._name)
        if engine and not children.components(engine):
            # The engine's driver cannot change, so it will never have components.
            await asyncio.Event().wait()
        while True:
            await asyncio.sleep(_EVERY.interval_s(self._deps.engines.count()))
            engine = self._deps.engines.get(self._name)
            if not (engine and any(each.reports_position for each in children.components(engine))):
                self.positions = ()
                continue
            components = self._due(engine) if main_runs(self._deps, engine) else []
            readings = (self._read(each) for each in components if each.reports_position)
            self.positions = tuple(await asyncio.gather(*readings))

    def _due(self, engine: Engine) -> list[Component]:
        """Return the components to ask.

        One that is starting for the first time may take as long as it needs.
        """
        started = {each.name for each in engine.status.components}
        return [each for each in children.components(engine) if each.name in started or engine.status.losses]

    async def _read(self, component: Component) -> ComponentPosition:
        pod = self._deps.pods.get(children.pod_name(children.set_name(self._name, component)))
        if pod is None or pod.status.pod_ip is None:
            return ComponentPosition(component.name, None, "its pod has no address")
        try:
            return ComponentPosition(component.name, await self._control.position_at(pod.status.pod_ip))
        except (Unavailable, Refused) as error:
            return ComponentPosition(component.name, None, str(error))

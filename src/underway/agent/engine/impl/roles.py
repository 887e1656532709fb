"""This module groups what runs for one engine: the agent's connection to it, and its layout's role set."""

from dataclasses import dataclass

from msgspec.structs import replace

from underway.agent.engine.impl.control import EngineControl
from underway.agent.engine.impl.positions import PositionReader
from underway.agent.engine.impl.role_set import RoleSet
from underway.api import Layout
from underway.clusters.link import Probe


@dataclass
class Roles:
    uid: str
    control: EngineControl
    positions: PositionReader
    layout: Layout
    role_set: RoleSet

    def probe(self) -> Probe | None:
        probe, positions = self.control.probe(), self.positions.positions
        if probe and probe.state and positions:
            return replace(probe, state=replace(probe.state, components=positions))
        return probe

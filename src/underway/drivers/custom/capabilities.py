"""Underway does not know a user's protocol, so it has no loader and no drill for it."""

from pathlib import Path

from underway.drivers.capabilities import Capabilities, LossWording

CAPABILITIES = Capabilities(
    starter=Path(__file__).with_name("starter.yaml"),
    losses=LossWording(
        kept="every confirmed write",
        in_sync=", if the engine keeps the driver's contract",
        behind=", and any other write that it lacks would be lost",
        restart="A restart would lose what it has not stored",
    ),
)

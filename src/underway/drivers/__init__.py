"""The driver interface, and one driver per kind of engine."""

from underway.drivers.config import config_problems
from underway.drivers.interface import (
    STATE_PATH,
    Access,
    Credentials,
    Driver,
    Drivers,
    Launch,
    Login,
    Session,
)
from underway.drivers.module import all_drivers
from underway.drivers.state import CLOSED, EngineState, Posture, Stamp, Vitals

__all__ = [
    "CLOSED",
    "STATE_PATH",
    "Access",
    "Credentials",
    "Driver",
    "Drivers",
    "EngineState",
    "Launch",
    "Login",
    "Posture",
    "Session",
    "Stamp",
    "Vitals",
    "all_drivers",
    "config_problems",
]

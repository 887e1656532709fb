"""This package holds the driver interface, and one driver per kind of engine."""

from underway.drivers.config import config_problems
from underway.drivers.interface import (
    DATA_VARIABLE,
    HOST_VARIABLE,
    STATE_PATH,
    Access,
    ClientTls,
    Credentials,
    Driver,
    Drivers,
    Launch,
    Login,
    OwnLaunch,
    Session,
    Steward,
    applies_live,
    client_tls,
)
from underway.drivers.module import all_drivers, capabilities_of, capable
from underway.drivers.passwords import APPLICATIONS_KEY, password_keys, password_problem, passwords_in_force
from underway.drivers.state import CLOSED, ComponentPosition, EngineState, Obstacle, Posture, Stamp, Vitals

__all__ = [
    "APPLICATIONS_KEY",
    "CLOSED",
    "DATA_VARIABLE",
    "HOST_VARIABLE",
    "STATE_PATH",
    "Access",
    "ClientTls",
    "ComponentPosition",
    "Credentials",
    "Driver",
    "Drivers",
    "EngineState",
    "Launch",
    "Login",
    "Obstacle",
    "OwnLaunch",
    "Posture",
    "Session",
    "Stamp",
    "Steward",
    "Vitals",
    "all_drivers",
    "applies_live",
    "capabilities_of",
    "capable",
    "client_tls",
    "config_problems",
    "password_keys",
    "password_problem",
    "passwords_in_force",
]

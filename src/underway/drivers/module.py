"""This module lists the drivers, and looks up their capabilities."""

from collections.abc import Callable
from typing import TypeVar

from underway.core import Refused
from underway.drivers.capabilities import Capabilities
from underway.drivers.custom.driver import CustomDriver
from underway.drivers.interface import Drivers
from underway.drivers.postgres.driver import PostgresDriver
from underway.drivers.valkey.driver import ValkeyDriver

T = TypeVar("T")


def all_drivers() -> Drivers:
    return {"valkey": ValkeyDriver(), "postgres": PostgresDriver(), "custom": CustomDriver()}


def capabilities_of(driver: str) -> Capabilities:
    return all_drivers()[driver].capabilities


def capable(capability: Callable[[Capabilities], T | None], driver: str, called: str) -> T:
    """Return what that driver has for the capability, or refuse and name the drivers that have it."""
    offered = {
        name: found for name, each in all_drivers().items() if (found := capability(each.capabilities))
    }
    if driver not in offered:
        raise Refused(f"there is no {called} for the driver {driver!r}, only for: {', '.join(offered)}")
    return offered[driver]

"""The drivers that there are."""

from underway.drivers.custom.driver import CustomDriver
from underway.drivers.interface import Drivers
from underway.drivers.postgres.driver import PostgresDriver
from underway.drivers.valkey.driver import ValkeyDriver


def all_drivers() -> Drivers:
    return {"valkey": ValkeyDriver(), "postgres": PostgresDriver(), "custom": CustomDriver()}

"""This package drives a user's own engine, which implements the contract in docs/custom-driver.md."""

from underway.drivers.custom.answers import Malformed
from underway.drivers.custom.connection import Line
from underway.drivers.custom.driver import CustomDriver
from underway.drivers.custom.session import CustomSession

__all__ = ["CustomDriver", "CustomSession", "Line", "Malformed"]

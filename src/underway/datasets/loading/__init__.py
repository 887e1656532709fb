"""This package loads a data file into an engine, all or nothing, and reads back what is loaded."""

from underway.datasets.loading.operations import Destination, load, mark_loaded, read_loaded
from underway.drivers.capabilities import Loaded

__all__ = ["Destination", "Loaded", "load", "mark_loaded", "read_loaded"]

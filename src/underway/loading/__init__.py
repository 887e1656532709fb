"""Loads a data file into an engine, all or nothing, and reads back what is loaded."""

from underway.loading.operations import load, mark_loaded, read_loaded
from underway.loading.types import Destination, Loaded

__all__ = ["Destination", "Loaded", "load", "mark_loaded", "read_loaded"]

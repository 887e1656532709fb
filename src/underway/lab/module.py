"""Wires the lab together."""

from pathlib import Path

from underway.lab.impl.cache import Cache
from underway.lab.impl.programs import Programs


def program(name: str, version: str | None = None) -> Path:
    """A runnable path to a cached program, fetched on first use. Needs neither root nor a lab."""
    return Programs(Cache.of_user()).path(name, version)

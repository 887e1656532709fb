"""This module makes the faults and reboots of one subject take turns, across processes."""

from contextlib import AbstractContextManager

from underway.lab.impl.cache import Cache


def turn_at(cache: Cache, subject: str) -> AbstractContextManager[None]:
    return cache.locked(f"fault-{subject}", timeout=180)

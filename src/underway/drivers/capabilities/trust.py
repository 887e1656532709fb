"""This module defines how one of Underway's own clients verifies an engine."""

import functools
import os
import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass

from underway.api import names

_NO_CHECK_TIME = 0x200000


@dataclass(frozen=True)
class Trust:
    name: str
    """The engine's certificate must have this name."""
    authorities: str

    @property
    def context(self) -> ssl.SSLContext:
        return _context(self.authorities)

    @property
    def file(self) -> str:
        """This file has the authorities, for a library that takes nothing else."""
        return _file(self.authorities)


def engines_trust(subdomain: str, identity: Mapping[str, str]) -> Trust:
    """Return how to verify a sub-domain's engines, given the entries of the cluster's identity."""
    authorities = identity[names.AUTHORITY_ENTRY] + identity.get(names.PREVIOUS_AUTHORITY, "")
    return Trust(names.engines_host(subdomain), authorities)


@functools.lru_cache(maxsize=4)
def _context(authorities: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=authorities)
    # The agent must reach an engine whose certificate has expired, in order to have it load the next.
    context.verify_flags |= ssl.VerifyFlags(_NO_CHECK_TIME)
    # PostgreSQL takes TLS from the first byte only under this name, and Valkey ignores it.
    context.set_alpn_protocols(["postgresql"])
    return context


@functools.cache
def _file(authorities: str) -> str:
    # The pod's root is read-only.
    descriptor, path = tempfile.mkstemp(dir="/dev/shm")
    with os.fdopen(descriptor, "w") as file:
        file.write(authorities)
    return path

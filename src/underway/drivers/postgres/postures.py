"""This module writes a posture as the two files that the server reads again when it is told to.

The posture itself is a setting among them, so a connection can tell when they are in force.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from underway.core import split_address
from underway.drivers.postgres.hba import Admission
from underway.drivers.postgres.settings import NOBODY, rendered
from underway.drivers.postgres.users import REPLICATION_USER
from underway.drivers.state import Posture

SLOT_PREFIX = "underway_"

_DRAINING = {
    "default_transaction_read_only": "on",
    "default_transaction_isolation": "serializable",
    "default_transaction_deferrable": "on",
    # A write that does not wait then has one error and a closed connection, as it would from the shutdown.
    "exit_on_error": "on",
}


class Told(msgspec.Struct, frozen=True, omit_defaults=True):
    """This is what an engine was last told."""

    posture: Posture
    awaited: tuple[str, ...] = ()
    joined: bool = False
    """The engine's WAL is known to be a part of its source's, so the engine may stream."""
    arming: bool = False
    """Commits are told to wait for a standby, but have not yet been seen to wait."""
    draining: bool = False
    """The engine is being fenced, and lets no new transaction write."""
    stale: bool = False
    """The engine has been without its source for too long to be read from."""
    decoding: bool = False
    """The engine has logical slots, so its source must keep the catalog's old rows for them."""
    pacers: tuple[str, ...] = ()
    """The consumers of logical slots wait only for these followers, or for all if none is named."""

    @property
    def slots(self) -> dict[str, str]:
        """This maps each replication slot that is wanted to its engine."""
        return {slot_of(engine): engine for engine in (*self.posture.followers, *self.awaited)}


@dataclass(frozen=True)
class Surroundings:
    """This is what the files rest on beside the posture."""

    run: str = ""
    """This folder has the engine's settings."""
    tls_port: int | None = None
    """An engine with a certificate follows by TLS where its source has this port."""
    admission: Admission = field(default_factory=Admission)


@dataclass(frozen=True)
class Files:
    settings: str
    hba: str
    digest: str


def slot_of(engine: str) -> str:
    return SLOT_PREFIX + engine.replace("-", "_")


def conninfo(source: str, around: Surroundings) -> str:
    """Return the connection string for `source`. The password is in a file, since it can change.

    The timeouts end a connection that a network cut has left behind.
    """
    host, port = split_address(source)
    tls = "require channel_binding=require" if port == around.tls_port else "disable"
    return (
        f"host={host} port={port} user={REPLICATION_USER} dbname=postgres sslmode={tls} gssencmode=disable"
        f" password='' passfile={around.run}/passfile"
        " connect_timeout=5 keepalives_idle=5 keepalives_interval=1 tcp_user_timeout=5000"
    )


def files(engine: str, told: Told, around: Surroundings = Surroundings()) -> Files:
    posture = told.posture
    source = posture.source if told.joined else None
    settings = rendered(
        {
            "underway.told": msgspec.json.encode(told).decode(),
            "synchronous_standby_names": _synchronous(told),
            "synchronized_standby_slots": _pacing_slots(told),
            "primary_conninfo": conninfo(source, around) if source else "",
            "primary_slot_name": slot_of(engine),
            "wal_retrieve_retry_interval": "200ms" if source else "30s",
        }
        | ({"hot_standby_feedback": "on"} if told.decoding else {})
        | (_DRAINING if told.draining else {})
    )
    closed = posture.mode == "closed"
    clients = posture.mode == "open" or bool(source and not told.stale)
    hba = around.admission.lines(closed, followers=not (closed or told.stale), clients=clients)
    digest = hashlib.sha256((settings + hba).encode()).hexdigest()[:16]
    return Files(settings + rendered({"underway.digest": digest}), hba, digest)


def _synchronous(told: Told) -> str:
    """Return `synchronous_standby_names`.

    A standby names nobody, so that it is guarded from the first moment of a promotion.
    """
    posture = told.posture
    if posture.mode != "open" or posture.barred or told.arming:
        return NOBODY
    return _any_of(posture.followers) if posture.guarded else ""


def _pacing_slots(told: Told) -> str:
    posture = told.posture
    held = posture.mode == "open" and (posture.guarded or posture.barred)
    return ",".join(map(slot_of, told.pacers or posture.followers)) if held else ""


def _any_of(engines: Sequence[str]) -> str:
    names = ", ".join(f'"{engine}"' for engine in engines)
    return f"ANY 1 ({names})" if engines else NOBODY

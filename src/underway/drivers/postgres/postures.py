"""This module writes a posture as the two files that the server reads again when it is told to.

The posture itself is a setting among them, so a connection can tell when they are in force.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from underway.core.web import split_address
from underway.drivers.postgres.settings import NOBODY, rendered
from underway.drivers.state import Posture

APPLICATION_USER = DATABASE = "app"
OPERATOR_USER = "operator"
REPLICATION_USER = "replicator"
SLOT_PREFIX = "underway_"


class Told(msgspec.Struct, frozen=True, omit_defaults=True):
    """This is what an engine was last told."""

    posture: Posture
    awaited: tuple[str, ...] = ()
    joined: bool = False
    """The engine's WAL is known to be a part of its source's, so the engine may stream."""
    arming: bool = False
    """Commits are told to wait for a standby, but have not yet been seen to wait."""
    draining: bool = False
    """The engine is about to be fenced, and lets no new transaction write."""
    stale: bool = False
    """The engine has been without its source for too long to be read from."""

    @property
    def slots(self) -> dict[str, str]:
        """This maps each replication slot that is wanted to its engine."""
        return {slot_of(engine): engine for engine in (*self.posture.followers, *self.awaited)}


@dataclass(frozen=True)
class Files:
    settings: str
    hba: str
    digest: str


def slot_of(engine: str) -> str:
    return SLOT_PREFIX + engine.replace("-", "_")


def conninfo(source: str) -> str:
    """Return the connection string for `source`. The password is in the server's environment.

    The timeouts end a connection that a network cut has left behind.
    """
    host, port = split_address(source)
    return (
        f"host={host} port={port} user={REPLICATION_USER} dbname=postgres sslmode=disable gssencmode=disable"
        " connect_timeout=5 keepalives_idle=5 keepalives_interval=1 tcp_user_timeout=5000"
    )


def files(engine: str, told: Told) -> Files:
    posture = told.posture
    source = posture.source if told.joined else None
    settings = rendered(
        {
            "underway.told": msgspec.json.encode(told).decode(),
            "synchronous_standby_names": _synchronous(told),
            "primary_conninfo": conninfo(source) if source else "",
            "primary_slot_name": slot_of(engine),
            "wal_retrieve_retry_interval": "200ms" if source else "30s",
        }
        # A client then sees what it would of the shutdown: one error, and a closed connection.
        | ({"default_transaction_read_only": "on", "exit_on_error": "on"} if told.draining else {})
    )
    admitted = [("postgres", OPERATOR_USER)]
    if posture.mode != "closed" and not told.stale:
        admitted.append(("postgres,replication", REPLICATION_USER))
    if posture.mode == "open" or (source and not told.stale):
        admitted.append((DATABASE, APPLICATION_USER))
    hba = "".join(f"host {databases} {user} all scram-sha-256\n" for databases, user in admitted)
    digest = hashlib.sha256(settings.encode()).hexdigest()[:16]
    return Files(settings + rendered({"underway.digest": digest}), hba, digest)


def _synchronous(told: Told) -> str:
    """Return `synchronous_standby_names`.

    A standby names nobody, so that it is guarded from the first moment of a promotion.
    """
    posture = told.posture
    if posture.mode != "open" or posture.barred or told.arming:
        return NOBODY
    return _any_of(posture.followers) if posture.guarded else ""


def _any_of(engines: Sequence[str]) -> str:
    names = ", ".join(f'"{engine}"' for engine in engines)
    return f"ANY 1 ({names})" if engines else NOBODY

"""This module has what a router's pool and the server must agree on."""

import hashlib

from underway.api import EngineSettings
from underway.drivers.postgres.settings import FLOORED, at_start
from underway.drivers.postgres.users import databases_of

LOOKUP_GROUP = "underway_pool"
LOOKUP_DATABASE = "postgres"
LOOKUP_FUNCTION = f"{LOOKUP_GROUP}.secret_of"


def lookup_login(key: str) -> str:
    """Return the role that has this key for its password. With a role for each, keys can overlap."""
    return f"{LOOKUP_GROUP}_{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def connections_for_each_database(settings: EngineSettings) -> float:
    given = at_start(settings)["max_connections"].strip()
    # An engine does not start with a value that is no number, so the others still have an earlier one.
    limit = int(given if given.isdecimal() else FLOORED["max_connections"])
    return limit / len(databases_of(settings))

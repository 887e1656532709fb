"""The kinds of engine that can be drilled."""

from collections.abc import Mapping

from underway.cli.drilling.impl.connection import Connect
from underway.cli.drilling.impl.postgres import PostgresConnection
from underway.cli.drilling.impl.valkey import ValkeyConnection

DRIVERS: Mapping[str, Connect] = {"valkey": ValkeyConnection, "postgres": PostgresConnection}

"""The kinds of engine that can be drilled."""

from collections.abc import Mapping

from underway.drill.impl.connection import Connect
from underway.drill.impl.postgres import PostgresConnection
from underway.drill.impl.valkey import ValkeyConnection

DRIVERS: Mapping[str, Connect] = {"valkey": ValkeyConnection, "postgres": PostgresConnection}

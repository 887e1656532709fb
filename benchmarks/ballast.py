"""Puts a gigabyte into an engine: a million values of 1,000 random bytes."""

import os

import psycopg
import valkey

VALUES, BYTES, BATCH = 1_000_000, 1000, 5000


def fill(driver, target):
    {"valkey": _fill_valkey, "postgres": _fill_postgres}[driver](target)


def _fill_valkey(target):
    with valkey.Valkey(
        target.host, target.port, username=target.username, password=target.password
    ) as client:
        for first in range(0, VALUES, BATCH):
            client.mset({f"ballast:{key}": os.urandom(BYTES) for key in range(first, first + BATCH)})
            client.wait(1, 10_000)
        assert client.dbsize() >= VALUES


def _fill_postgres(target):
    login = {"user": target.username, "password": target.password, "dbname": target.database}
    with psycopg.connect(host=target.host, port=target.port, autocommit=True, **login) as connection:
        connection.execute("CREATE TABLE ballast (key integer, value bytea)")
        for first in range(0, VALUES, BATCH):
            connection.execute(
                "INSERT INTO ballast SELECT generate_series(%s::integer, %s::integer), %s",
                (first, first + BATCH - 1, os.urandom(BYTES)),
            )
        # Or autovacuum would rewrite it all during the measurement.
        connection.execute("VACUUM (FREEZE, ANALYZE) ballast")
        assert connection.execute("SELECT pg_table_size('ballast')").fetchone()[0] >= VALUES * BYTES

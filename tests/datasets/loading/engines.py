"""The two engines, as an application and a test see them."""

import json
from decimal import Decimal

from underway.api.table import TableSettings
from underway.datasets.loading import Destination

PRICES = TableSettings(columns={"rate": "decimal"}, key=("prefix",))


def destination_of(driver, server, port=None):
    return Destination(
        server.host, port or server.port, server.username, server.password, server.database, driver=driver
    )


def prices(version, count=50):
    """From one version to the next, some rows go, some come, and the others change."""
    return {f"00{row}": f"{version}.{row % 10}0" for row in range(version, version + count)}


def price_file(folder, version, count=50):
    file = folder / f"prices-{version}-{count}.csv"
    file.write_text(
        "prefix,rate\n" + "".join(f"{key},{rate}\n" for key, rate in prices(version, count).items())
    )
    return file


class InValkey:
    at_rest = ["pricing", "underway:dataset:pricing"]

    def __init__(self, server):
        self.server, self.destination = server, destination_of("valkey", server)
        self.client = server.connect()

    def close(self):
        self.client.flushall()
        self.client.close()

    def rows(self, name):
        return [json.loads(row) for field, row in self.client.hgetall(name).items() if field != "@dataset"]

    def prices(self):
        """The version and all of its rows, in one look."""
        fields = {field: json.loads(row) for field, row in self.client.hgetall("pricing").items()}
        version = fields.pop("@dataset", {}).get("version")
        return version, {field: row["rate"] for field, row in fields.items()}

    def things(self):
        return sorted(self.client.keys())

    def writes(self):
        return self.client.info("persistence")["rdb_changes_since_last_save"]

    def occupy(self, name):
        self.client.hset(name, "mine", '{"a": "b"}')

    def remove(self, name):
        self.client.delete(name)

    def lose_rows(self, name):
        self.client.hdel(name, max(set(self.client.hkeys(name)) - {"@dataset"}))

    def set_rate(self, prefix, rate):
        self.client.hset("pricing", prefix, json.dumps({"prefix": prefix, "rate": rate}))


class InPostgres:
    at_rest = ["pricing", "underway_datasets"]

    def __init__(self, server):
        self.server, self.destination = server, destination_of("postgres", server)
        self.client = server.connect()

    def close(self):
        self.client.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.client.close()

    def rows(self, name):
        cursor = self.client.execute(f'SELECT * FROM "{name}"')
        names = [column.name for column in cursor.description]
        return [
            {
                name: f"{cell:f}" if isinstance(cell, Decimal) else cell
                for name, cell in zip(names, row, strict=True)
            }
            for row in cursor
        ]

    def prices(self):
        query = """SELECT version, (SELECT json_object_agg(prefix, rate::text) FROM pricing)
                   FROM underway_datasets WHERE name = 'pricing'"""
        return self.client.execute(query, prepare=True).fetchone()

    def things(self):
        query = """SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE relkind = 'r' AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1"""
        return [name for (name,) in self.client.execute(query)]

    def writes(self):
        return self.client.execute("SELECT xmin::text FROM underway_datasets").fetchall()

    def occupy(self, name):
        self.client.execute(f"CREATE TABLE {name} AS SELECT 'b' AS a")

    def remove(self, name):
        self.client.execute(f"DROP TABLE {name}")

    def lose_rows(self, name):
        self.client.execute(f"TRUNCATE {name}")

    def set_rate(self, prefix, rate):
        self.client.execute("UPDATE pricing SET rate = %s WHERE prefix = %s", [rate, prefix])

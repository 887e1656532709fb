"""The figures that real engines give for the metrics."""

import asyncio

import pytest

from tests.drivers import postgres_support
from tests.drivers.container import PATIENCE_S
from tests.drivers.valkey_support import Pods

pytestmark = pytest.mark.programs


@pytest.mark.parametrize("version", ["9.1.0", "7.2.11"])
async def test_valkey_counts_its_keys_and_commands(tmp_path, version):
    pods = Pods(tmp_path, version)
    try:
        pod = await pods.open({"maxmemory": "64mb", "maxmemory-policy": "allkeys-lru"})
        before = (await pod.session.vitals()).usage
        pod.application.mset({"a": 1, "b": 2})
        assert pod.application.mget("a", "b", "c") == ["1", "2", None]
        usage = (await pod.session.vitals()).usage
    finally:
        await pods.remove()
    assert (usage.keys, usage.hits, usage.misses, usage.evicted_keys, usage.expired_keys) == (2, 2, 1, 0, 0)
    assert (usage.max_memory, usage.rejected_connections) == (64 * 2**20, 0)
    assert before.connections < usage.connections < usage.max_connections
    assert usage.commands >= before.commands + 2
    assert usage.size > before.size


async def usage_when(pod, condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition(usage := (await pod.session.vitals()).usage):
            await asyncio.sleep(0.05)
    return usage


async def test_postgres_tells_of_its_databases_and_slots(tmp_path):
    pods, name = postgres_support.Pods(tmp_path), "a'\\ {b} é"
    try:
        active, standby = await pods.pair()
        active.ask(f'CREATE DATABASE "{name}"', "operator")
        active.ask("SELECT pg_create_physical_replication_slot('idle', true)", "operator")
        active.ask("CREATE TABLE t AS SELECT generate_series(1, 100000)")
        (real,) = active.ask("SELECT pg_database_size('app')", "operator")
        with active.client() as client:
            client.execute("BEGIN")
            usage = await usage_when(active, lambda usage: usage.size)
        copy = await usage_when(standby, lambda usage: usage.size)
    finally:
        await pods.remove()
    databases, slots = ({each.name: each for each in some} for some in (usage.databases, usage.slots))
    assert databases.keys() == {"postgres", "app", name}
    assert databases["app"].size == pytest.approx(real, rel=0.1)
    assert min(databases["app"].commits, databases["app"].blocks_hit, databases["app"].connections) > 0
    assert usage.size > sum(each.size for each in usage.databases)
    assert 0 < usage.connections < usage.max_connections == copy.max_connections
    assert usage.longest_transaction_s > 0
    assert (slots["idle"].active, slots["idle"].wal_held > 2**20) == (False, True)
    assert [each.active for each in usage.slots if each.name != "idle"] == [True]
